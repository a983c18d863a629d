#include "client/connection/daemon.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/service_socket.h"
#include "proto/support/clock.h"
#include "proto/support/failure.h"
#include "proto/support/layout.h"
#include "proto/support/spawn.h"

#define CONNECT_WAIT_SECONDS 60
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

int daemon_connect(GPid *pid, GError **error)
{
	const char *path = service_socket_path();
	int fd = path ? service_socket_connect(path, CONNECT_WAIT_SECONDS) : -ENOENT;
	uid_t server;

	if (!path || (!service_socket_is_chosen() && (fd == -ENOENT || fd == -ECONNREFUSED)))
		return daemon_spawn("--embedded", pid, error);
	*pid = DAEMON_IS_SERVICE;
	if (fd < 0) {
		failure_set(error,
			    "Cannot reach acud at %s: %s. " SOCKET_VARIABLE "=" NO_SERVICE
			    " does without the service.",
			    path, g_strerror(-fd));
		return -1;
	}
	if (service_socket_is_trusted(fd, &server))
		return fd;
	failure_set(error, STRANGER_FORMAT ".", path, server);
	close(fd);
	return -1;
}

void daemon_wait(GPid pid)
{
	int64_t deadline = clock_now_ns() + EXIT_WAIT_NS;

	while (pid != DAEMON_IS_SERVICE && !waitpid(pid, NULL, WNOHANG) &&
	       clock_now_ns() < deadline)
		clock_sleep_ns(NS_PER_MS);
}
