#include "proto/support/session_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "proto/support/failure.h"
#include "proto/support/temporary.h"

#define PREFIX "acud-"
#define FOLDER_MAX_BYTES \
	(sizeof((struct sockaddr_un){ 0 }.sun_path) - sizeof("/" SESSION_AGENTS_NAME))

static bool bind_for(uid_t user, const char *folder, const char *name, int *fd)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const char *path = address.sun_path;

	g_snprintf(address.sun_path, sizeof(address.sun_path), "%s/%s", folder, name);
	*fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	return *fd >= 0 && !bind(*fd, (struct sockaddr *)&address, sizeof(address)) &&
	       !chmod(path, 0600) && (user == geteuid() || !lchown(path, user, (gid_t)-1));
}

void session_sockets_close(const struct session_sockets *sockets)
{
	if (sockets->agents >= 0)
		close(sockets->agents);
	if (sockets->counts >= 0)
		close(sockets->counts);
}

char *session_folder_create(const char *parent, uid_t user, struct session_sockets *sockets,
			    GError **error)
{
	/* A batch job inherits this folder from a login, whose end removes it. */
	const char *runtime = g_getenv("SLURM_JOB_ID") ? NULL : g_getenv("XDG_RUNTIME_DIR");
	g_autofree char *folder = parent ? temporary_folder_in(parent, PREFIX, FOLDER_MAX_BYTES)
					 : temporary_folder(runtime, PREFIX, FOLDER_MAX_BYTES);

	if (!folder) {
		failure_set(error, "cannot make a folder in %s: %s",
			    parent ? parent : "$XDG_RUNTIME_DIR, $TMPDIR, /tmp or /dev/shm",
			    g_strerror(errno));
		return NULL;
	}
	*sockets = (struct session_sockets){ -1, -1 };
	if (bind_for(user, folder, SESSION_AGENTS_NAME, &sockets->agents) &&
	    bind_for(user, folder, SESSION_COUNTS_NAME, &sockets->counts) &&
	    (user == geteuid() || !chmod(folder, 0711)))
		return g_steal_pointer(&folder);
	failure_set(error, "cannot prepare %s for uid %u: %s", folder, user, g_strerror(errno));
	session_sockets_close(sockets);
	session_folder_remove(folder);
	return NULL;
}

static int open_folder(const char *folder)
{
	return open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

int session_folder_lock(const char *folder)
{
	int fd = open_folder(folder);

	if (fd < 0 || !flock(fd, LOCK_EX | LOCK_NB))
		return fd;
	close(fd);
	return -1;
}

void session_folder_remove(const char *folder)
{
	int fd = open_folder(folder);

	if (fd < 0)
		return;
	unlinkat(fd, SESSION_AGENTS_NAME, 0);
	unlinkat(fd, SESSION_COUNTS_NAME, 0);
	close(fd);
	rmdir(folder);
}
