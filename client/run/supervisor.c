#include "client/run/supervisor.h"

#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/base/notice.h"
#include "client/run/process_tree.h"

/* Helpers that end with their parent, such as a resource tracker, are not worth a line. */
#define QUIET_WAIT_SECONDS 2

void process_tree_kill(struct process_tree *tree)
{
	tree->is_killing = true;
	process_tree_signal(tree->daemon, SIGKILL);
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
		g_autoptr(GArray) left = process_tree_list(tree->daemon);

		tree->is_done = !left->len || (!tree->waits_for_all && !tree->is_killing);
	}
}

static void pass_on(struct process_tree *tree, const struct signalfd_siginfo *received)
{
	int number = (int)received->ssi_signo;

	if (number == SIGPIPE || number == SIGXFSZ)
		return;
	if (number != SIGUSR1 && number != SIGUSR2)
		tree->interruption = number;

	/* The terminal signals its whole foreground group, but not processes that have left it. */
	if (tree->target->has_ended) {
		process_tree_signal(tree->daemon, number);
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
