#include "client/run/supervisor.h"

#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/base/notice.h"
#include "client/run/process_tree.h"

/* Helpers that end with their parent, such as a resource tracker, are not worth a line. */
#define QUIET_WAIT_SECONDS 2

void supervisor_kill(struct supervisor *supervisor)
{
	supervisor->is_killing = true;
	process_tree_signal(supervisor->daemon, SIGKILL);
}

static void reap(struct supervisor *supervisor)
{
	struct target *target = supervisor->target;
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
		if (pid == target->pid) {
			target->has_ended = true;
			target->wait_status = status;
		}
	}
	if (supervisor->is_killing)
		supervisor_kill(supervisor);
	if (target->has_ended) {
		g_autoptr(GArray) left = process_tree_list(supervisor->daemon);

		supervisor->is_done =
			!left->len || (!supervisor->waits_for_all && !supervisor->is_killing);
	}
}

static void pass_on(struct supervisor *supervisor, const struct signalfd_siginfo *received)
{
	int number = (int)received->ssi_signo;

	if (number == SIGPIPE || number == SIGXFSZ)
		return;
	if (number != SIGUSR1 && number != SIGUSR2)
		supervisor->interruption = number;

	/* The terminal signals its whole foreground group, but not processes that have left it. */
	if (supervisor->target->has_ended) {
		process_tree_signal(supervisor->daemon, number);
		supervisor->is_done |= supervisor->interruption != 0;
	} else if (received->ssi_code != SI_KERNEL || number == SIGHUP) {
		kill(supervisor->target->pid, number);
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

bool supervisor_restart(struct supervisor *supervisor, int signal_fd)
{
	on_signal(signal_fd, EV_READ, supervisor);
	if (supervisor->interruption)
		return false;
	supervisor->is_killing = supervisor->is_done = false;
	return true;
}

static void on_long_wait(int fd, short events, void *unused)
{
	(void)fd, (void)events, (void)unused;
	notice(NOTICE_PROGRESS, "Waiting for the processes that the program left running (--wait "
				"primary would not)");
}

void supervisor_run(struct supervisor *supervisor, struct event_base *loop, int signal_fd)
{
	struct event *signals =
		event_new(loop, signal_fd, EV_READ | EV_PERSIST, on_signal, supervisor);
	struct event *long_wait = evtimer_new(loop, on_long_wait, NULL);

	event_add(signals, NULL);
	while (!supervisor->target->has_ended)
		event_base_loop(loop, EVLOOP_ONCE);
	evtimer_add(long_wait, &(struct timeval){ .tv_sec = QUIET_WAIT_SECONDS });
	while (!supervisor->is_done)
		event_base_loop(loop, EVLOOP_ONCE);
	event_free(long_wait);
	event_free(signals);
}
