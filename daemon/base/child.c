#include "daemon/base/child.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proto/support/failure.h"

static char **child_environment(void)
{
	/* The driver would load whatever the first names. The second is the supervisor's alone. */
	return g_environ_unsetenv(g_environ_unsetenv(g_get_environ(), "CUDA_INJECTION64_PATH"),
				  "NOTIFY_SOCKET");
}

int child_start(const char *const option[2], const int *fds, size_t fd_count, GPid *pid,
		GError **error)
{
	const char *command[] = { "/proc/self/exe", "acud", option[0], option[1], NULL };
	g_auto(GStrv) environment = child_environment();
	int *from = g_newa(int, fd_count + 1), *to = g_newa(int, fd_count + 1);
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair)) {
		failure_set(error, "cannot make a socket pair: %s", g_strerror(errno));
		return -1;
	}
	for (size_t i = 0; i <= fd_count; i++) {
		from[i] = i ? fds[i - 1] : pair[1];
		to[i] = CHILD_SUPERVISOR_FD + (int)i;
	}

	bool has_started = g_spawn_async_with_pipes_and_fds(
		NULL, command, (const char *const *)environment,
		G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO | G_SPAWN_STDOUT_TO_DEV_NULL,
		NULL, NULL, -1, -1, -1, from, to, fd_count + 1, pid, NULL, NULL, NULL, error);
	close(pair[1]);
	if (!has_started)
		close(pair[0]);
	return has_started ? pair[0] : -1;
}
