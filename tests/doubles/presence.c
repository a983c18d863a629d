#include "tests/doubles/presence.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

int presence_open_folder(void)
{
	const char *file = getenv("DOUBLE_COUNTER_LOCK");
	char path[PATH_MAX];

	if (!file)
		return -1;
	snprintf(path, sizeof(path), "%s", file);
	return open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

void presence_show(bool has_context)
{
	static int folder = -1;
	uint32_t place = 0;

	if (folder >= 0)
		close(folder);
	folder = has_context ? presence_open_folder() : -1;
	/* Pids would not do: they repeat across namespaces. */
	if (folder >= 0 && getrandom(&place, sizeof(place), 0) > 0)
		fcntl(folder, F_SETLK,
		      &(struct flock){ .l_type = F_RDLCK, .l_start = place, .l_len = 1 });
}

/* The kernel names any one lock in a range, so the range is narrowed down to the first. */
static bool find_first_lock(int folder, off_t start, struct flock *first)
{
	bool has_found = false;

	for (off_t end = UINT32_MAX + 1L; start < end; end = first->l_start) {
		struct flock range = { .l_type = F_WRLCK, .l_start = start, .l_len = end - start };

		if (fcntl(folder, F_GETLK, &range) || range.l_type == F_UNLCK)
			break;
		*first = range;
		has_found = true;
	}
	return has_found;
}

size_t presence_list(pid_t *pids, size_t room)
{
	int folder = presence_open_folder();
	struct flock lock = { .l_start = -1 };
	size_t count = 0;

	if (folder < 0)
		return 0;
	while (count < room && find_first_lock(folder, lock.l_start + 1, &lock))
		pids[count++] = lock.l_pid;
	close(folder);
	return count;
}
