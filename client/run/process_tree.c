#include "client/run/process_tree.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/base/notice.h"
#include "client/base/signals.h"

/* Helpers that end with their parent, such as a resource tracker, are not worth a line. */
#define QUIET_WAIT_SECONDS 2

struct process {
	pid_t pid;
	pid_t parent;
};

static bool is_helper(const struct process_tree *tree, pid_t pid)
{
	pid_t leader = getsid(pid);

	for (guint i = 0; i < tree->decoders->len; i++)
		if (g_array_index(tree->decoders, pid_t, i) == leader)
			return true;
	return leader == tree->daemon;
}

static bool read_process(const char *name, struct process *process)
{
	g_autofree char *path = g_build_filename("/proc", name, "stat", NULL);
	g_autofree char *text = NULL;

	if (!g_ascii_isdigit(*name) || !g_file_get_contents(path, &text, NULL, NULL) ||
	    !strrchr(text, ')'))
		return false;
	process->pid = (pid_t)g_ascii_strtoll(name, NULL, 10);
	/* The parent follows the name, in brackets, and the letter of the state. */
	process->parent = (pid_t)g_ascii_strtoll(strrchr(text, ')') + strlen(") S"), NULL, 10);
	return true;
}

static void add_children(GArray *found, const GArray *processes, pid_t parent)
{
	for (guint i = 0; i < processes->len; i++)
		if (g_array_index(processes, struct process, i).parent == parent)
			g_array_append_val(found, g_array_index(processes, struct process, i).pid);
}

/* Of pid_t, parents first, for g_array_unref(). Leaves out the helpers of a `tree`. */
static GArray *list_descendants_of(pid_t root, const struct process_tree *tree)
{
	g_autoptr(GArray) processes = g_array_new(false, false, sizeof(struct process));
	g_autoptr(GDir) listing = g_dir_open("/proc", 0, NULL);
	GArray *found = g_array_new(false, false, sizeof(pid_t));
	struct process process;

	for (const char *name; listing && (name = g_dir_read_name(listing));)
		if (read_process(name, &process) && !(tree && is_helper(tree, process.pid)))
			g_array_append_val(processes, process);
	add_children(found, processes, root);

	/* The listing is not one instant, so a reused pid could otherwise make a loop. */
	for (guint i = 0; i < found->len && found->len < processes->len; i++)
		add_children(found, processes, g_array_index(found, pid_t, i));
	return found;
}

GArray *process_tree_list(pid_t root, bool is_alone)
{
	GArray *pids = is_alone ? g_array_new(false, false, sizeof(pid_t))
				: list_descendants_of(root, NULL);

	return g_array_prepend_val(pids, root);
}

static void signal_descendants(const struct process_tree *tree, int signal_number)
{
	g_autoptr(GArray) pids = list_descendants_of(getpid(), tree);

	for (guint i = 0; i < pids->len; i++)
		kill(g_array_index(pids, pid_t, i), signal_number);
}

void process_tree_kill(struct process_tree *tree)
{
	tree->is_killing = true;
	signal_descendants(tree, SIGKILL);
}

static void reap(struct process_tree *tree)
{
	struct target *target = tree->target;
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
		if (pid == target->pid) {
			target->has_ended = true;
			target->wait_status = status;
		}
	}
	if (tree->is_killing)
		process_tree_kill(tree);
	if (target->has_ended) {
		g_autoptr(GArray) left = list_descendants_of(getpid(), tree);

		tree->is_done = !left->len || (tree->waits_only_for_target && !tree->is_killing);
	}
}

static void pass_on(struct process_tree *tree, const struct signalfd_siginfo *received)
{
	int number = (int)received->ssi_signo;

	if (number == SIGPIPE || number == SIGXFSZ)
		return;
	if (signals_is_interruption(received))
		tree->interruption = number;

	/* The terminal signals its whole foreground group, but not processes that have left it. */
	if (tree->target->has_ended) {
		signal_descendants(tree, number);
		tree->is_done |= tree->interruption != 0;
	} else if (received->ssi_code != SI_KERNEL || number == SIGHUP) {
		kill(tree->target->pid, number);
	}
}

static void on_signal(int fd, short events, void *data)
{
	struct signalfd_siginfo received;
	(void)events;

	while (read(fd, &received, sizeof(received)) == sizeof(received)) {
		if (received.ssi_signo == SIGCHLD)
			reap(data);
		else
			pass_on(data, &received);
	}
}

bool process_tree_restart(struct process_tree *tree, int signal_fd)
{
	on_signal(signal_fd, EV_READ, tree);
	if (tree->interruption)
		return false;
	tree->is_killing = tree->is_done = false;
	return true;
}

static void on_long_wait(int fd, short events, void *unused)
{
	(void)fd, (void)events, (void)unused;
	notice(NOTICE_PROGRESS, "Waiting for the processes that the program left running (--wait "
				"primary would not)");
}

void process_tree_wait(struct process_tree *tree, struct event_base *loop, int signal_fd)
{
	struct event *signals = event_new(loop, signal_fd, EV_READ | EV_PERSIST, on_signal, tree);
	struct event *long_wait = evtimer_new(loop, on_long_wait, NULL);

	event_add(signals, NULL);
	while (!tree->target->has_ended)
		event_base_loop(loop, EVLOOP_ONCE);
	evtimer_add(long_wait, &(struct timeval){ .tv_sec = QUIET_WAIT_SECONDS });
	while (!tree->is_done)
		event_base_loop(loop, EVLOOP_ONCE);
	event_free(long_wait);
	event_free(signals);
}
