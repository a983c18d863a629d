#include "proto/support/spawn.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proto/support/failure.h"

int spawn_acud(struct spawn spawn, GPid *pid, GError **error)
{
	const char *command[] = { spawn.program ? spawn.program : "/proc/self/exe",
				  spawn.name ? spawn.name : "acud", spawn.option, spawn.value,
				  NULL };
	/* Only a service's main process may speak to systemd. */
	g_auto(GStrv) environment = g_environ_unsetenv(g_get_environ(), "NOTIFY_SOCKET");
	int *from = g_newa(int, spawn.fd_count + 1), *to = g_newa(int, spawn.fd_count + 1);
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair)) {
		failure_set(error, "cannot make a socket pair: %s", g_strerror(errno));
		return -1;
	}
	for (size_t i = 0; i <= spawn.fd_count; i++) {
		from[i] = i ? spawn.fds[i - 1] : pair[1];
		to[i] = PARENT_FD + (int)i;
	}

	bool has_started = g_spawn_async_with_pipes_and_fds(
		NULL, command, (const char *const *)environment,
		G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO | G_SPAWN_STDOUT_TO_DEV_NULL,
		spawn.prepare, NULL, -1, -1, -1, from, to, spawn.fd_count + 1, pid, NULL, NULL,
		NULL, error);
	close(pair[1]);
	if (!has_started)
		close(pair[0]);
	return has_started ? pair[0] : -1;
}
