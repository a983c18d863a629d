#include "daemon/monitor/worker_process.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/session_folder.h"
#include "daemon/worker/worker.h"
#include "proto/support/failure.h"

/* Of /proc/PID/statm, in pages. */
enum {
	FIELD_SIZE,
	FIELD_RESIDENT,
	FIELD_FILE_BACKED,
	FIELDS_READ
};

static bool spawn(struct worker_process *worker, int client_fd, struct session_sockets sockets,
		  bool becomes_user, GError **error)
{
	const char *command[] = { "/proc/self/exe", "acud",
				  becomes_user ? "--service-worker" : "--worker", worker->folder,
				  NULL };
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair))
		return fail(error, "cannot make a socket pair: %s", g_strerror(errno));

	g_auto(GStrv) environment = g_environ_unsetenv(g_get_environ(), "NOTIFY_SOCKET");
	const int from[] = { client_fd, pair[1], sockets.agents, sockets.counts };
	const int to[] = { WORKER_CLIENT_FD, WORKER_MONITOR_FD, WORKER_AGENTS_FD,
			   WORKER_COUNTS_FD };
	bool started = g_spawn_async_with_pipes_and_fds(
		NULL, command, (const char *const *)environment,
		G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO | G_SPAWN_STDOUT_TO_DEV_NULL,
		NULL, NULL, -1, -1, -1, from, to, COUNT_OF(from), &worker->pid, NULL, NULL, NULL,
		error);
	close(pair[1]);
	worker->fd = pair[0];
	if (!started)
		close(pair[0]);
	return started;
}

bool worker_process_start(struct worker_process *worker, int client_fd, const char *parent,
			  uid_t user, GError **error)
{
	struct session_sockets sockets;

	worker->folder = session_folder_create(parent, parent ? user : geteuid(), &sockets, error);
	if (!worker->folder)
		return false;

	bool started = spawn(worker, client_fd, sockets, parent != NULL, error);
	session_sockets_close(&sockets);
	if (!started)
		worker_process_finish(worker);
	return started;
}

void worker_process_finish(struct worker_process *worker)
{
	session_folder_remove(worker->folder);
	g_clear_pointer(&worker->folder, g_free);
}

size_t worker_process_resident_bytes(const struct worker_process *worker)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/statm", worker->pid);
	g_autofree char *text = NULL;
	size_t pages[FIELDS_READ];

	if (!g_file_get_contents(path, &text, NULL, NULL))
		return 0;

	char *at = text;
	for (size_t i = 0; i < FIELDS_READ; i++)
		pages[i] = g_ascii_strtoull(at, &at, 10);
	return (pages[FIELD_RESIDENT] - MIN(pages[FIELD_RESIDENT], pages[FIELD_FILE_BACKED])) *
	       getpagesize();
}
