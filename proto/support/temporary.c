#include "proto/support/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

int temporary_file(const char **place)
{
	const char *const folders[] = { g_getenv("TMPDIR"), "/var/tmp", "/tmp" };
	struct statfs disk;

	/* The second round takes folders in memory too. */
	for (size_t turn = 0; turn < 2 * G_N_ELEMENTS(folders); turn++) {
		size_t i = turn % G_N_ELEMENTS(folders);

		if (!folders[i] || statfs(folders[i], &disk) ||
		    (turn == i && (disk.f_type == TMPFS_MAGIC || disk.f_type == RAMFS_MAGIC)))
			continue;

		/* Network file systems lack O_TMPFILE. */
		g_autofree char *path = g_build_filename(folders[i], "acu-XXXXXX", NULL);
		int fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
		if (fd < 0)
			continue;
		unlink(path);
		if (place)
			*place = folders[i];
		return fd;
	}
	if (place)
		*place = "memory";
	return memfd_create("acu", MFD_CLOEXEC);
}

char *temporary_folder_in(const char *parent, const char *prefix, size_t max_bytes)
{
	g_autofree char *name = g_strconcat(prefix, "XXXXXX", NULL);
	g_autofree char *folder = g_build_filename(parent, name, NULL);

	errno = ENAMETOOLONG;
	return strlen(folder) <= max_bytes && g_mkdtemp(folder) ? g_steal_pointer(&folder) : NULL;
}

char *temporary_folder(const char *preferred, const char *prefix, size_t max_bytes)
{
	const char *const parents[] = { preferred, g_getenv("TMPDIR"), "/tmp", "/dev/shm" };
	char *folder = NULL;

	for (size_t i = 0; !folder && i < G_N_ELEMENTS(parents); i++)
		if (parents[i] && g_path_is_absolute(parents[i]))
			folder = temporary_folder_in(parents[i], prefix, max_bytes);
	return folder;
}
