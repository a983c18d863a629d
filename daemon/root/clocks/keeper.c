#include "daemon/root/clocks/keeper.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/root/clocks/clocks.h"
#include "proto/support/failure.h"
#include "proto/support/spawn.h"

/* A pidfd. Unlike a socket, it ends only after the supervisor's locks have been dropped. */
#define SUPERVISOR_FD (PARENT_FD + 1)

static bool is_running(GPid pid)
{
	return pid && !waitpid(pid, NULL, WNOHANG);
}

/* What ends the supervisor, its process group or all that is called acud must spare the keeper. */
static void shelter(void *unused)
{
	(void)unused;
	setpgid(0, 0);
	signal(SIGTERM, SIG_IGN);
	signal(SIGINT, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
}

bool keeper_ensure(GPid *pid, const char *state_folder, GError **why)
{
	g_autoptr(GError) error = NULL;

	if (is_running(*pid))
		return true;
	*pid = 0;

	int self = (int)syscall(SYS_pidfd_open, getpid(), 0);
	if (self >= 0) {
		int fd = spawn_acud((struct spawn){ "--clock-keeper", state_folder,
						    .name = "acu-keeper", .prepare = shelter,
						    .fds = &self, .fd_count = 1 },
				    pid, &error);

		if (fd >= 0)
			close(fd);
		close(self);
	}
	return *pid || fail(why, "acud cannot start the process that would release them (%s)",
			    error ? error->message : g_strerror(errno));
}

void keeper_stop(GPid pid)
{
	if (!is_running(pid))
		return;
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
}

int keeper_run(const char *state_folder)
{
	struct pollfd supervisor = { .fd = SUPERVISOR_FD, .events = POLLIN };

	prctl(PR_SET_NAME, "acu-keeper");
	while (poll(&supervisor, 1, -1) < 0 && errno == EINTR)
		continue;
	if (!(supervisor.revents & POLLIN))
		return EXIT_FAILURE;
	clocks_recover(state_folder);
	return EXIT_SUCCESS;
}
