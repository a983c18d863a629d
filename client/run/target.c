#include "client/run/target.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/base/exit_status.h"
#include "client/base/notice.h"
#include "client/base/report_format.h"
#include "client/base/signals.h"
#include "client/run/host_plan.h"
#include "proto/protocol.h"
#include "proto/support/failure.h"

/* A monitored job may name another installation's agent, and two would see each launch twice. */
static char *put_in_front(const char *library, char **items)
{
	g_autofree char *name = g_path_get_basename(library);
	GString *joined = g_string_new(library);

	for (char **item = items; *item; item++) {
		g_autofree char *other = g_path_get_basename(*item);

		if (!g_str_equal(other, name))
			g_string_append_printf(joined, ":%s", *item);
	}
	return g_string_free(joined, false);
}

bool target_can_export(const Acu__Variable *variable)
{
	return !variable->is_list || !strchr(variable->value, ':');
}

char **target_export(char **environment, const Acu__Variable *variable)
{
	const char *old = g_environ_getenv(environment, variable->name);

	if (!target_can_export(variable)) {
		notice(NOTICE_WARNING,
		       "%s is a list with colons between its items, so it cannot name %s. To "
		       "profile such programs, install acu in a path without a colon.",
		       variable->name, variable->value);
		return environment;
	}
	/* Some frameworks set "none" to keep injected profilers out. */
	if (!old || !*old || g_str_equal(old, "none"))
		return g_environ_setenv(environment, variable->name, variable->value, true);

	g_auto(GStrv) items = g_strsplit(old, ":", -1);
	if (g_strv_contains((const char *const *)items, variable->value))
		return environment;
	if (!variable->is_list) {
		notice(NOTICE_WARNING, "%s was set to %s; acu replaces it for the program.",
		       variable->name, old);
		return g_environ_setenv(environment, variable->name, variable->value, true);
	}

	g_autofree char *joined = put_in_front(variable->value, items);
	return g_environ_setenv(environment, variable->name, joined, true);
}

/* What the user may have meant by a name that is no program's: a sentence after a space, or "". */
static char *hint_for(const char *name)
{
	size_t variable_length = strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_");

	if (g_file_test(name, G_FILE_TEST_IS_REGULAR)) {
		if (g_str_has_suffix(name, REPORT_SUFFIX))
			return g_strdup(" To read a report, put --import before it.");
		return strchr(name, '/') ? g_strdup("")
					 : g_strdup_printf(" Did you mean ./%s?", name);
	}
	if (variable_length && name[variable_length] == '=')
		return g_strdup(" Set a variable before acu, or put env before it.");
	if (strchr(name, ' ') && !g_file_test(name, G_FILE_TEST_EXISTS))
		return g_strdup(" If that is a whole command, leave out the quotes.");
	return g_strdup("");
}

static int cannot_run(const char *name, int number, GError **error)
{
	g_autofree char *hint = hint_for(name);

	failure_set(error, "Cannot run %s: %s.%s", name, g_strerror(number), hint);
	return number == ENOENT ? EXIT_TARGET_NOT_FOUND : EXIT_TARGET_NOT_EXECUTABLE;
}

int target_find(struct target *target, const char *name, GError **error)
{
	*target = (struct target){ .control = -1 };
	if (strchr(name, '/')) {
		target->program = g_strdup(name);
		if (g_file_test(name, G_FILE_TEST_IS_DIR))
			return cannot_run(name, EISDIR, error);
		return access(name, X_OK) ? cannot_run(name, errno, error) : 0;
	}
	target->program = g_find_program_in_path(name);
	if (target->program)
		return 0;

	g_autofree char *hint = hint_for(name);
	failure_set(error, "Cannot run %s: it is not on PATH.%s", name, hint);
	return EXIT_TARGET_NOT_FOUND;
}

static int exec_failed(const char *program, int number, GError **error)
{
	if (number != ENOENT)
		return cannot_run(program, number, error);
	failure_set(error, "Cannot run %s: the interpreter that it names is missing.", program);
	return EXIT_TARGET_NOT_FOUND;
}

int target_become(char **command, char **environment, GError **error)
{
	struct target target;
	int status = target_find(&target, command[0], error);

	if (!status) {
		execvpe(target.program, command, environment);
		status = exec_failed(target.program, errno, error);
	}
	target_finish(&target);
	return status;
}

static _Noreturn void run_child(const char *program, char **command, char **environment,
				int control)
{
	char go;

	if (read(control, &go, 1) == 1) {
		signals_restore();
		execvpe(program, command, environment);

		int number = errno;
		send(control, &number, sizeof(number), MSG_NOSIGNAL);
	}
	_exit(EXIT_TARGET_NOT_EXECUTABLE);
}

bool target_fork(struct target *target, char **command, const Acu__SessionGrant *grant,
		 const Acu__HostPlan *host_plan, bool is_profiled_alone, GError **error)
{
	int pair[2];

	if (!target->environment) {
		target->environment = g_get_environ();
		for (size_t i = 0; i < grant->n_environment; i++)
			target->environment =
				target_export(target->environment, grant->environment[i]);
	}
	target->has_ended = false;
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair))
		return !cannot_run(command[0], errno, error);

	target->pid = fork();
	if (!target->pid) {
		char **environment = g_environ_unsetenv(target->environment, ONLY_PID_VARIABLE);

		close(pair[0]);
		if (host_plan)
			environment = host_plan_export(host_plan, environment);
		if (is_profiled_alone)
			environment = g_environ_setenv(environment, ONLY_PID_VARIABLE,
						       g_strdup_printf("%d", getpid()), true);
		run_child(target->program, command, environment, pair[1]);
	}
	int number = errno;
	close(pair[1]);
	target->control = pair[0];
	return target->pid > 0 || !cannot_run(command[0], number, error);
}

int target_release(struct target *target, GError **error)
{
	int number = 0;

	if (send(target->control, "", 1, MSG_NOSIGNAL) == 1 &&
	    recv(target->control, &number, sizeof(number), MSG_WAITALL) <= 0) {
		close(target->control);
		target->control = -1;
		return 0;
	}
	return exec_failed(target->program, number ? number : errno, error);
}

void target_finish(struct target *target)
{
	if (target->control >= 0) {
		close(target->control);
		if (target->pid > 0)
			waitpid(target->pid, NULL, 0);
	}
	target->control = -1;
	g_clear_pointer(&target->program, g_free);
	g_clear_pointer(&target->environment, g_strfreev);
}

off_t target_input_mark(void)
{
	return lseek(STDIN_FILENO, 0, SEEK_CUR);
}

void target_input_rewind(off_t mark)
{
	static bool has_warned;
	struct stat status;

	if (mark >= 0) {
		lseek(STDIN_FILENO, mark, SEEK_SET);
	} else if (!has_warned && !fstat(STDIN_FILENO, &status) &&
		   (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode))) {
		has_warned = true;
		notice(NOTICE_WARNING,
		       "Standard input is a pipe, so later runs do not get what the "
		       "first has read. If the program needs it, redirect a file.");
	}
}
