#include "client/session/binary_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

char *binary_folder_create(void)
{
	/* Binaries are too large for $XDG_RUNTIME_DIR. */
	const char *const parents[] = { g_getenv("TMPDIR"), "/tmp", "/dev/shm" };

	for (size_t i = 0; i < G_N_ELEMENTS(parents); i++) {
		if (!parents[i] || !g_path_is_absolute(parents[i]))
			continue;

		g_autofree char *folder = g_build_filename(parents[i], "acu-binaries-XXXXXX", NULL);
		if (g_mkdtemp(folder))
			return g_steal_pointer(&folder);
	}
	return NULL;
}

void binary_folder_remove(const char *folder)
{
	int fd = folder ? open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
	DIR *entries = fd < 0 ? NULL : fdopendir(fd);

	if (!entries)
		return;
	for (const struct dirent *entry; (entry = readdir(entries));)
		unlinkat(fd, entry->d_name, 0);
	closedir(entries);
	rmdir(folder);
}
