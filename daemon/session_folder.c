#include "daemon/session_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/un.h>
#include <unistd.h>

#include "proto/support/failure.h"

#define SOCKET_NAME "agent.sock"
#define COUNTS_NAME "counts"

char *session_folder_create(GError **error)
{
	const char *const parents[] = { g_getenv("XDG_RUNTIME_DIR"), g_getenv("TMPDIR"), "/tmp",
					"/dev/shm" };

	for (size_t i = 0; i < COUNT_OF(parents); i++) {
		if (!parents[i] || !g_path_is_absolute(parents[i]))
			continue;

		g_autofree char *folder = g_build_filename(parents[i], "acud-XXXXXX", NULL);
		g_autofree char *socket = session_folder_socket(folder);
		if (strlen(socket) < sizeof((struct sockaddr_un){ 0 }.sun_path) &&
		    g_mkdtemp(folder))
			return g_steal_pointer(&folder);
	}
	failure_set(error,
		    "cannot make a folder in $XDG_RUNTIME_DIR, $TMPDIR, /tmp or /dev/shm: %s",
		    g_strerror(errno));
	return NULL;
}

char *session_folder_socket(const char *folder)
{
	return g_build_filename(folder, SOCKET_NAME, NULL);
}

char *session_folder_counts(const char *folder)
{
	return g_build_filename(folder, COUNTS_NAME, NULL);
}

void session_folder_remove(const char *folder)
{
	int fd = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0)
		return;
	unlinkat(fd, SOCKET_NAME, 0);
	unlinkat(fd, COUNTS_NAME, 0);
	close(fd);
	rmdir(folder);
}
