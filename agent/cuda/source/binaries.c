#include "agent/cuda/source/binaries.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent/cuda/program/modules.h"
#include "proto/protocol.h"

#define PROCESS_MAX_BYTES (2UL << 30)

/* A write beyond the limit on files would end the program with a signal. */
static bool has_room_for(size_t size)
{
	static size_t saved_bytes;
	struct rlimit limit;

	if (getrlimit(RLIMIT_FSIZE, &limit) || size > limit.rlim_cur ||
	    size > PROCESS_MAX_BYTES - saved_bytes)
		return false;
	saved_bytes += size;
	return true;
}

static bool find_checksum(int fd, size_t size, uint32_t *checksum)
{
	void *copy = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	CUpti_GetCubinCrcParams query = { CUpti_GetCubinCrcParamsSize, size, copy, 0 };

	if (copy == MAP_FAILED)
		return false;

	bool is_found = !api.cuptiGetCubinCrc(&query);
	munmap(copy, size);
	*checksum = query.cubinCrc;
	return is_found;
}

/*
 * CUPTI does not promise that `bytes` outlast its callback. Only the kernel reads them, which
 * cannot fault, and the file is named by the checksum of what it really holds.
 */
static void save(const void *bytes, size_t size)
{
	char draft[PATH_MAX], name[PATH_MAX];
	uint32_t checksum;

	if (snprintf(draft, sizeof(draft), "%s/draft-XXXXXX", binary_folder) >= PATH_MAX ||
	    !has_room_for(size))
		return;

	int fd = mkostemp(draft, O_CLOEXEC);
	if (fd < 0)
		return;
	if (write(fd, bytes, size) != (ssize_t)size || !find_checksum(fd, size, &checksum) ||
	    snprintf(name, sizeof(name), "%s/" BINARY_FILE_FORMAT, binary_folder, checksum) < 0 ||
	    rename(draft, name))
		unlink(draft);
	close(fd);
}

void binaries_save_for(const char *symbol)
{
	if (*binary_folder && api.cuptiGetCubinCrc)
		modules_hand_over(symbol, save);
}
