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

/* A pidfd. Unlike the end of a pipe, it comes after the kernel has dropped the supervisor's locks.
 */
#define SUPERVISOR_FD 3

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
	const char *command[] = { "/proc/self/exe", "acu-keeper", "--clock-keeper", state_folder,
				  NULL };
	g_autoptr(GError) error = NULL;

	if (is_running(*pid))
		return true;
	*pid = 0;

	int self = (int)syscall(SYS_pidfd_open, getpid(), 0);
	if (self >= 0) {
		g_spawn_async_with_pipes_and_fds(
			NULL, command, NULL, G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO,
			shelter, NULL, -1, -1, -1, &self, (int[]){ SUPERVISOR_FD }, 1, pid, NULL,
			NULL, NULL, &error);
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
