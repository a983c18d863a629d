/* The files that a process has mapped. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	dev_t device;
	ino_t inode;
	bool is_executable;
	char *path;
};

/* Of struct mapping, by address, for g_array_unref(). NULL with errno set if they cannot be read.
 */
GArray *mappings_read(pid_t pid);

const struct mapping *mappings_find_address(const GArray *mappings, uint64_t address);

/* The first whose file's name starts so, or NULL. */
const struct mapping *mappings_find_name(const GArray *mappings, const char *start);

static inline bool mappings_share_file(const struct mapping *a, const struct mapping *b)
{
	return a->device == b->device && a->inode == b->inode;
}
