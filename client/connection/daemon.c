#include "client/connection/daemon.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/base/notice.h"
#include "proto/protocol.h"
#include "proto/service_socket.h"
#include "proto/support/clock.h"
#include "proto/support/failure.h"
#include "proto/support/layout.h"
#include "proto/support/spawn.h"

#define ENABLED_UNIT "/etc/systemd/system/sockets.target.wants/acud.socket"
#define EXIT_WAIT_NS (5 * NS_PER_SECOND)

/* Out of the terminal's reach, so that Ctrl-C ends the target and not its profiler. */
static void detach(void *unused)
{
	sigset_t none;
	(void)unused;

	setsid();
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

int daemon_spawn(const char *mode, GPid *pid, GError **error)
{
	g_autofree char *program = layout_find(LAYOUT_DAEMON, error);
	const struct spawn spawn = { mode, STRINGIFY(PARENT_FD), program, program,
				     .prepare = detach };

	return program ? spawn_acud(spawn, pid, error) : -1;
}

static void warn_if_installed(void)
{
	static bool has_warned;

	if (has_warned || (access(SYSTEM_SOCKET, F_OK) && access(ENABLED_UNIT, F_OK)))
		return;
	has_warned = true;
	notice(NOTICE_WARNING, "The service is installed, but nobody listens on " SYSTEM_SOCKET
			       "; see systemctl status acud. acu starts an acud of its own, with "
			       "only your rights.");
}

int daemon_connect(GPid *pid, int wait_seconds, GError **error)
{
	const char *path = service_socket_path();
	uid_t server;
	int fd = path ? service_socket_connect_trusted(path, wait_seconds, &server) : -ENOENT;

	if (!path || (!service_socket_is_chosen() && (fd == -ENOENT || fd == -ECONNREFUSED))) {
		if (path)
			warn_if_installed();
		return daemon_spawn("--embedded", pid, error);
	}
	*pid = DAEMON_IS_SERVICE;
	if (fd == -EKEYREJECTED)
		failure_set(error, STRANGER_FORMAT ".", path, server);
	else if (fd < 0)
		failure_set(error,
			    "Cannot reach acud at %s: %s. " SOCKET_VARIABLE "=" NO_SERVICE
			    " does without the service.",
			    path, g_strerror(-fd));
	return MAX(fd, -1);
}

void daemon_wait(GPid pid)
{
	int64_t deadline = clock_now_ns() + EXIT_WAIT_NS;

	while (pid != DAEMON_IS_SERVICE && !waitpid(pid, NULL, WNOHANG) &&
	       clock_now_ns() < deadline)
		clock_sleep_ns(NS_PER_MS);
}
