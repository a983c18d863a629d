#include "client/run/binary_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <glib.h>
#include <stdbool.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/support/temporary.h"

#define UNIQUE_PART "XXXXXX"
/* A younger folder may be one whose maker has yet to lock it. */
#define ABANDONED_SECONDS 60

static int open_folder(const char *path)
{
	return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* Closes `fd`. */
static void remove_folder(const char *path, int fd)
{
	DIR *entries = fdopendir(fd);

	if (!entries) {
		close(fd);
		return;
	}
	for (const struct dirent *entry; (entry = readdir(entries));)
		unlinkat(fd, entry->d_name, 0);
	rmdir(path);
	closedir(entries);
}

static bool is_abandoned(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && status.st_uid == geteuid() &&
	       status.st_mtime + ABANDONED_SECONDS < time(NULL) && !flock(fd, LOCK_EX | LOCK_NB);
}

static void remove_abandoned(const char *parent, const char *prefix)
{
	g_autoptr(GDir) entries = g_dir_open(parent, 0, NULL);

	for (const char *name; entries && (name = g_dir_read_name(entries));) {
		if (!g_str_has_prefix(name, prefix) ||
		    strlen(name) != strlen(prefix) + strlen(UNIQUE_PART))
			continue;

		g_autofree char *path = g_build_filename(parent, name, NULL);
		int fd = open_folder(path);
		if (fd >= 0 && is_abandoned(fd))
			remove_folder(path, fd);
		else if (fd >= 0)
			close(fd);
	}
}

void binary_folder_create(struct binary_folder *folder)
{
	/* On a shared file system, another host's locks may not be seen. */
	g_autofree char *prefix =
		g_strdup_printf("acu-binaries-%08x-", g_str_hash(g_get_host_name()));

	/* Binaries are too large for $XDG_RUNTIME_DIR. */
	g_autofree char *path = temporary_folder(NULL, prefix, PATH_MAX);
	if (!path)
		return;

	g_autofree char *parent = g_path_get_dirname(path);
	remove_abandoned(parent, prefix);
	folder->lock = open_folder(path);
	if (folder->lock < 0) {
		rmdir(path);
		return;
	}
	flock(folder->lock, LOCK_EX | LOCK_NB);
	folder->path = g_steal_pointer(&path);
}

void binary_folder_remove(struct binary_folder *folder)
{
	if (folder->path)
		remove_folder(folder->path, folder->lock);
	g_clear_pointer(&folder->path, g_free);
}
