#include "daemon/root/supervisor/worker_process.h"

#include <unistd.h>

#include "daemon/base/session_folder.h"
#include "proto/support/failure.h"
#include "proto/support/spawn.h"

/* Of /proc/PID/statm, in pages. */
enum {
	FIELD_SIZE,
	FIELD_RESIDENT,
	FIELD_FILE_BACKED,
	FIELDS_READ
};

bool worker_process_start(struct worker_process *worker, int client_fd, const char *parent,
			  uid_t user, GError **error)
{
	struct session_sockets sockets;

	worker->folder = session_folder_create(parent, parent ? user : geteuid(), &sockets, error);
	if (!worker->folder)
		return false;

	const int fds[] = { client_fd, sockets.agents, sockets.counts };
	worker->fd =
		spawn_acud((struct spawn){ parent ? "--service-worker" : "--worker", worker->folder,
					   .fds = fds, .fd_count = COUNT_OF(fds) },
			   &worker->pid, error);
	session_sockets_close(&sockets);
	if (worker->fd < 0)
		worker_process_finish(worker);
	return worker->fd >= 0;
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
