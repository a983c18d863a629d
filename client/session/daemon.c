#include "client/session/daemon.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/protocol.h"
#include "proto/support/clock.h"
#include "proto/support/failure.h"
#include "proto/support/layout.h"

#define CLIENT_FD 3
#define NO_SERVICE "none"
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
	int pair[2];

	if (!program)
		return -1;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair)) {
		failure_set(error, "Cannot start acud: %s.", g_strerror(errno));
		return -1;
	}

	const char *command[] = { program, mode, STRINGIFY(CLIENT_FD), NULL };
	bool started = g_spawn_async_with_pipes_and_fds(
		NULL, command, NULL, G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL, detach,
		NULL, -1, -1, -1, &pair[1], (int[]){ CLIENT_FD }, 1, pid, NULL, NULL, NULL, error);
	close(pair[1]);
	if (started)
		return pair[0];
	close(pair[0]);
	return -1;
}

/* Returns a descriptor or a negative errno. */
static int connect_to(const char *path)
{
	const struct timeval patience = { .tv_sec = CONNECT_WAIT_SECONDS };
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (g_strlcpy(address.sun_path, path, sizeof(address.sun_path)) >= sizeof(address.sun_path))
		return -ENAMETOOLONG;

	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -errno;
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	if (!connect(fd, (struct sockaddr *)&address, sizeof(address)))
		return fd;

	int number = errno;
	close(fd);
	return -number;
}

/*
 * acud names libraries for the program to load, so a stranger's will not do. One outside our pid
 * namespace was let in by whoever made the container, where root may go by another uid.
 */
static bool is_trusted(int fd, const char *path, GError **error)
{
	struct ucred server = { .pid = -1, .uid = (uid_t)-1 };

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &server, &(socklen_t){ sizeof(server) });
	return !server.uid || server.uid == geteuid() || !server.pid ||
	       fail(error, "%s is served by uid %u, who is neither root nor you.", path,
		    server.uid);
}

static const char *chosen_socket(void)
{
	const char *path = g_getenv(SOCKET_VARIABLE);

	return path && *path ? path : NULL;
}

const char *daemon_socket_path(void)
{
	if (!chosen_socket())
		return SYSTEM_SOCKET;
	return g_str_equal(chosen_socket(), NO_SERVICE) ? NULL : chosen_socket();
}

int daemon_connect(GPid *pid, GError **error)
{
	const char *path = daemon_socket_path();
	int fd = path ? connect_to(path) : -ENOENT;

	if (!path || (!chosen_socket() && (fd == -ENOENT || fd == -ECONNREFUSED)))
		return daemon_spawn("--embedded", pid, error);
	*pid = DAEMON_IS_SERVICE;
	if (fd < 0) {
		failure_set(error,
			    "Cannot reach acud at %s: %s. " SOCKET_VARIABLE "=" NO_SERVICE
			    " does without the service.",
			    path, g_strerror(-fd));
		return -1;
	}
	if (is_trusted(fd, path, error))
		return fd;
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
