#include "daemon/root/supervisor/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "daemon/root/config/endpoint.h"
#include "proto/support/clock.h"
#include "proto/support/failure.h"
#include "proto/support/session_folder.h"

#define FOLDER_SUFFIX ".d"
/* Leaves room for the path of a session's socket below it. */
#define PATH_MAX_BYTES 80
/* An acud that was just told to stop takes up to three seconds to hand over. */
#define HANDOVER_WAIT_NS (4 * NS_PER_SECOND)
#define HANDOVER_POLL_NS (10 * NS_PER_MS)

static bool inherit(struct listener *listener, int fd, GError **error)
{
	struct sockaddr_un address = { 0 };

	if (listener->metrics_fd < 0 &&
	    sd_is_socket_inet(fd, AF_UNSPEC, SOCK_STREAM, true, 0) > 0) {
		listener->metrics_fd = fd;
		return true;
	}
	if (listener->path || sd_is_socket_unix(fd, SOCK_STREAM, true, NULL, 0) <= 0 ||
	    getsockname(fd, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) - 1 }) ||
	    !*address.sun_path)
		return fail(error, "systemd may pass one listening stream socket that has a path, "
				   "and one for TCP");
	listener->fd = fd;
	listener->path = g_strdup(address.sun_path);
	fcntl(listener->fd, F_SETFL, O_NONBLOCK);
	return true;
}

/* Whoever else could rename things in it could steer acud's chown() and unlink(). */
static bool make_own_folder(const char *path, mode_t mode, bool may_be_shared, GError **error)
{
	struct stat status;

	if (mkdir(path, mode) ? errno != EEXIST : chmod(path, mode) != 0)
		return fail(error, "cannot make %s: %s", path, g_strerror(errno));
	if ((may_be_shared ? stat(path, &status) : lstat(path, &status)) ||
	    !S_ISDIR(status.st_mode))
		return fail(error, "%s is not a folder", path);
	if ((status.st_uid && status.st_uid != geteuid()) ||
	    ((status.st_mode & (S_IWGRP | S_IWOTH)) &&
	     !(may_be_shared && (status.st_mode & S_ISVTX))))
		return fail(error, "%s can be changed by other users", path);
	return true;
}

static bool goes_away(const char *path)
{
	int64_t deadline_ns = clock_now_ns() + HANDOVER_WAIT_NS;

	while (!access(path, F_OK)) {
		if (clock_now_ns() > deadline_ns)
			return false;
		clock_sleep_ns(HANDOVER_POLL_NS);
	}
	return true;
}

static bool remove_dead_socket(const struct sockaddr_un *address, GError **error)
{
	const char *path = address->sun_path;
	struct stat status;

	if (lstat(path, &status))
		return true;
	if (!S_ISSOCK(status.st_mode))
		return fail(error, "%s exists and is not a socket", path);

	int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	bool is_dead = connect(probe, (const struct sockaddr *)address, sizeof(*address)) &&
		       errno == ECONNREFUSED;
	close(probe);
	if (!is_dead)
		return goes_away(path) || fail(error, "another daemon is listening on %s", path);
	unlink(path);
	return true;
}

static bool bind_path(struct listener *listener, GError **error)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	g_strlcpy(address.sun_path, listener->path, sizeof(address.sun_path));
	if (!remove_dead_socket(&address, error))
		return false;
	listener->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	listener->was_bound = !bind(listener->fd, (struct sockaddr *)&address, sizeof(address));
	/* Anyone may connect. The configuration decides what they may do. */
	if (!listener->was_bound || chmod(listener->path, 0666) || listen(listener->fd, SOMAXCONN))
		return fail(error, "cannot listen on %s: %s", listener->path, g_strerror(errno));
	return true;
}

/* The sessions of an earlier supervisor may still be finishing. */
static void remove_leftovers(const char *folder)
{
	g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);

	for (const char *name; listing && (name = g_dir_read_name(listing));) {
		g_autofree char *path = g_build_filename(folder, name, NULL);
		int lock = session_folder_lock(path);

		if (lock < 0)
			continue;
		session_folder_remove(path);
		close(lock);
	}
}

bool listener_open(struct listener *listener, const char *path, const char *metrics_address,
		   GError **error)
{
	*listener = (struct listener){ .fd = -1, .metrics_fd = -1 };
	for (int i = 0, count = sd_listen_fds(true); i < count; i++)
		if (!inherit(listener, SD_LISTEN_FDS_START + i, error))
			return false;

	bool inherited = listener->path != NULL;
	if (!inherited)
		listener->path = g_canonicalize_filename(path, NULL);
	if (strlen(listener->path) > PATH_MAX_BYTES)
		return fail(error, "the socket's path is longer than %d bytes: %s", PATH_MAX_BYTES,
			    listener->path);

	g_autofree char *parent = g_path_get_dirname(listener->path);
	g_autofree char *folder = g_strconcat(listener->path, FOLDER_SUFFIX, NULL);
	if (!make_own_folder(parent, 0755, true, error) ||
	    (!inherited && !bind_path(listener, error)) ||
	    !make_own_folder(folder, 0711, false, error))
		return false;
	remove_leftovers(folder);
	listener->folder = g_steal_pointer(&folder);
	return listener->metrics_fd >= 0 || !metrics_address ||
	       (listener->metrics_fd = endpoint_open(metrics_address, error)) >= 0;
}

void listener_release(struct listener *listener)
{
	/* The next acud takes the port as soon as the path is free. */
	if (listener->metrics_fd >= 0)
		close(listener->metrics_fd);
	if (listener->fd >= 0 && listener->was_bound)
		unlink(listener->path);
	if (listener->fd >= 0)
		close(listener->fd);
	listener->fd = listener->metrics_fd = -1;
}

void listener_close(struct listener *listener)
{
	listener_release(listener);
	/* Unless the next acud has it by now. */
	if (listener->was_bound && listener->folder && access(listener->path, F_OK))
		rmdir(listener->folder);
	g_free(listener->path);
	g_free(listener->folder);
}
