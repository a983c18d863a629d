/* What Open MPI and Slurm run before each rank: it gets the rank into its host's session. */
#include "client/commands/commands.h"

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/base/notice.h"
#include "client/run/host_plan.h"
#include "client/run/rank_socket.h"
#include "client/run/target.h"
#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/support/clock.h"
#include "proto/support/hash.h"
#include "proto/support/job.h"
#include "proto/support/rank.h"

#define SLURM_CONTEXT "SLURM_SCRIPT_CONTEXT"
/* Another rank may be about to listen, and an acu whose ranks have ended may be leaving. */
#define ATTEMPTS_MAX 100
#define STARTS_MAX 2
#define PAUSE_NS (10 * NS_PER_MS)

static bool is_in_slurm_context(const char *context)
{
	return !g_strcmp0(g_getenv(SLURM_CONTEXT), context);
}

bool rank_hook_is_asked_for(int argc, char **argv)
{
	return argc > 2 ? g_str_equal(argv[1], START_RANK_OPTION)
			: argc == 1 && (is_in_slurm_context("prolog_task") ||
					is_in_slurm_context("epilog_task"));
}

/* It outlives the rank that starts it, and must not take that rank's cores. */
static void detach(void *unused)
{
	cpu_set_t all;
	(void)unused;

	setsid();
	memset(&all, 0xff, sizeof(all));
	sched_setaffinity(0, sizeof(all), &all);
}

/* A launcher waits for whoever holds a rank's streams, so this acu gets none of them. */
static void start_host_acu(const Acu__HostPlan *plan, int listener, int log)
{
	g_autoptr(GPtrArray) words = g_ptr_array_new();
	g_auto(GStrv) environment =
		g_environ_setenv(g_get_environ(), HOST_ROLE_VARIABLE, "1", true);
	g_autoptr(GError) error = NULL;

	environment = g_environ_unsetenv(environment, AGENT_SOCKET_VARIABLE);
	g_ptr_array_add(words, plan->program);
	for (size_t i = 0; i < plan->n_arguments; i++)
		g_ptr_array_add(words, plan->arguments[i]);
	g_ptr_array_add(words, NULL);
	if (!g_spawn_async_with_fds(g_file_test(plan->folder, G_FILE_TEST_IS_DIR) ? plan->folder
										  : NULL,
				    (char **)words->pdata, environment, G_SPAWN_STDOUT_TO_DEV_NULL,
				    detach, NULL, NULL, listener, -1, log, &error))
		notice(NOTICE_ERROR, "%s", error->message);
	close(listener);
}

static void tell_of_failure(int log)
{
	g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(log, false, NULL);

	if (file && g_mapped_file_get_length(file))
		fwrite(g_mapped_file_get_contents(file), 1, g_mapped_file_get_length(file), stderr);
	notice(NOTICE_WARNING, "A rank on %s runs unprofiled, so that its job goes on.",
	       g_get_host_name());
}

static const char *step_of(const Acu__RankEvent *event)
{
	return event->process->job ? event->process->job->slurm_step : "";
}

static Acu__SessionGrant *join_host_acu(const Acu__HostPlan *plan, const Acu__RankEvent *event,
					const GPtrArray *denied)
{
	struct rank_group group = { step_of(event), HASH_START };
	Acu__SessionGrant *grant = NULL;
	int log = memfd_create("acu-log", MFD_CLOEXEC), starts = 0;

	for (guint i = 0; i < denied->len; i++)
		group.devices = hash_text(group.devices, denied->pdata[i]);
	for (int i = 0; !grant && i < ATTEMPTS_MAX && starts < STARTS_MAX; i++) {
		int listener = rank_socket_listen(plan, &group);

		if (listener >= 0) {
			starts++;
			lseek(log, 0, SEEK_SET);
			start_host_acu(plan, listener, log);
		}
		if (!(grant = rank_socket_ask(plan, &group, event)))
			clock_sleep_ns(PAUSE_NS);
	}
	if (!grant)
		tell_of_failure(log);
	close(log);
	return grant;
}

/* Slurm can give each job a /tmp of its own, which hides the sockets of an acu outside it. */
static bool is_within_reach(const Acu__SessionGrant *grant)
{
	for (size_t i = 0; i < grant->n_environment; i++)
		if (g_str_equal(grant->environment[i]->name, AGENT_SOCKET_VARIABLE))
			return g_file_test(grant->environment[i]->value, G_FILE_TEST_EXISTS);
	return true;
}

/* Outside the job, or in a step without GPUs, it may have fewer devices than the rank. */
static bool may_first_acu_serve(const Acu__HostPlan *plan, GPtrArray *denied)
{
	for (size_t i = 0; i < plan->n_denied_nodes; i++)
		if (!g_ptr_array_find_with_equal_func(denied, plan->denied_nodes[i], g_str_equal,
						      NULL))
			return false;
	return true;
}

/* Returns the rank's environment, for g_strfreev(). */
static char **join(const Acu__HostPlan *plan, const Acu__RankEvent *event)
{
	g_autoptr(GPtrArray) denied = host_plan_list_denied_nodes();
	auto_message Acu__SessionGrant *grant =
		may_first_acu_serve(plan, denied) ? rank_socket_ask(plan, NULL, event) : NULL;
	char **environment = g_get_environ();

	if (!grant || !is_within_reach(grant)) {
		message_free(grant);
		grant = join_host_acu(plan, event, denied);
	}
	/* What is replaced are the values for the launcher's host. */
	notice_mute(true);
	for (size_t i = 0; grant && i < grant->n_environment; i++)
		environment = target_export(environment, grant->environment[i]);
	notice_mute(false);
	return environment;
}

static int start_under_open_mpi(const Acu__HostPlan *plan, const Acu__RankEvent *event,
				char **command, GError **error)
{
	g_auto(GStrv) environment = plan ? join(plan, event) : g_get_environ();
	/* Open MPI also looks in the folders of its --path, and in the working directory. */
	g_autoptr(GString) path = g_string_new(g_getenv("OMPI_exec_path"));

	g_string_append_printf(path, "%s%s:.", path->len ? ":" : "",
			       g_getenv("PATH") ? g_getenv("PATH") : ".");
	g_setenv("PATH", path->str, true);
	return target_become(command, environment, error);
}

/* Slurm sets the variables that a prolog prints. */
static void print_changes(char **environment)
{
	g_auto(GStrv) before = g_get_environ();

	for (char **entry = environment; *entry; entry++)
		if (!g_strv_contains((const char *const *)before, *entry))
			printf("export %s\n", *entry);
	fflush(stdout);
}

static int run_under_slurm(const Acu__HostPlan *plan, Acu__RankEvent *event, GError **error)
{
	const char *pid = g_getenv("SLURM_TASK_PID");

	event->process->pid = pid ? g_ascii_strtoull(pid, NULL, 10) : (uint32_t)getppid();
	event->will_tell_of_end = true;
	event->has_ended = is_in_slurm_context("epilog_task");
	if (event->has_ended) {
		rank_socket_tell_of_end(plan, step_of(event), event);
	} else {
		g_auto(GStrv) environment = join(plan, event);

		print_changes(environment);
	}

	/* The user's own may be an acu too, which must not come back here. */
	char *own[] = { event->has_ended ? plan->task_epilog : plan->task_prolog, NULL };
	host_plan_withdraw();
	return *own[0] && !g_str_equal(own[0], "none") ? target_become(own, environ, error) : 0;
}

int rank_hook_run(char **argv, GError **error)
{
	auto_message Acu__HostPlan *plan = host_plan_import();
	Acu__RankEvent event = ACU__RANK_EVENT__INIT;
	Acu__Process process = ACU__PROCESS__INIT;
	char complaint[RANK_COMPLAINT_BYTES];
	Acu__Rank rank;
	struct job job;

	if (plan && plan->protocol != PROTOCOL_VERSION) {
		notice(NOTICE_WARNING,
		       "A rank on %s runs unprofiled, as that host has another "
		       "release of acu.",
		       g_get_host_name());
		g_clear_pointer(&plan, message_free);
	}
	event.process = &process;
	process.pid = getpid();
	process.rank = rank_find(&rank, complaint) ? &rank : NULL;
	process.job = job_find(&job, environ);
	if (argv[1])
		return start_under_open_mpi(plan, &event, argv + 2, error);
	return plan ? run_under_slurm(plan, &event, error) : EXIT_SUCCESS;
}
