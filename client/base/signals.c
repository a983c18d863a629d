#include "client/base/signals.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "proto/support/macros.h"

static sigset_t original_mask;
static struct sigaction original_child_action;

int signals_capture(void)
{
	/* With the last two, a closed pipe or a size limit is an error that we can report. */
	static const int captured[] = { SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
					SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ };
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < COUNT_OF(captured); i++)
		sigaddset(&set, captured[i]);
	sigprocmask(SIG_BLOCK, &set, &original_mask);

	/* Were it ignored, the target's exit status would be thrown away. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &original_child_action);
	return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

bool signals_is_interruption(const struct signalfd_siginfo *received)
{
	int number = (int)received->ssi_signo;
	struct sigaction action;

	if (number != SIGHUP && number != SIGINT && number != SIGQUIT && number != SIGTERM)
		return false;
	sigaction(number, NULL, &action);
	return action.sa_handler != SIG_IGN ||
	       (number != SIGHUP && received->ssi_code != SI_KERNEL);
}

int signals_take_interruption(int fd)
{
	struct signalfd_siginfo received;
	int interruption = 0;

	while (read(fd, &received, sizeof(received)) > 0)
		if (signals_is_interruption(&received))
			interruption = (int)received.ssi_signo;
	return interruption;
}

void signals_restore(void)
{
	sigaction(SIGCHLD, &original_child_action, NULL);
	sigprocmask(SIG_SETMASK, &original_mask, NULL);
}

void signals_release(int fd)
{
	signals_take_interruption(fd);
	close(fd);
	signals_restore();
}

static void end_group(int unused)
{
	(void)unused;
	kill(0, SIGTERM);
}

void signals_end_group_with_parent(void)
{
	if (getpgrp() != getpid())
		return;
	sigaction(SIGRTMIN, &(struct sigaction){ .sa_handler = end_group, .sa_flags = SA_RESTART },
		  NULL);
	prctl(PR_SET_PDEATHSIG, SIGRTMIN);
}

void signals_die_of(int signal_number)
{
	sigset_t set;

	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	signal(signal_number, SIG_DFL);
	sigemptyset(&set);
	sigaddset(&set, signal_number);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	raise(signal_number);
}
