#include "daemon/base/zero_pages.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void release_between(char *start, const char *end, size_t page_bytes)
{
	char *run = start, *page = start;

	for (; page + page_bytes <= end; page += page_bytes) {
		if (!*page && !memcmp(page, page + 1, page_bytes - 1))
			continue;
		if (page > run)
			madvise(run, page - run, MADV_DONTNEED);
		run = page + page_bytes;
	}
	madvise(run, page - run, MADV_DONTNEED);
}

static int on_library(struct dl_phdr_info *info, size_t size, void *library)
{
	size_t page_bytes = getpagesize();
	(void)size;

	for (size_t i = 0; strstr(info->dlpi_name, library) && i < info->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
		uintptr_t base = info->dlpi_addr + segment->p_vaddr;
		/* An earlier page would come back with the file's bytes. */
		uintptr_t start = (base + segment->p_filesz + page_bytes - 1) & ~(page_bytes - 1);

		if (segment->p_type == PT_LOAD && start < base + segment->p_memsz)
			release_between((char *)start, (char *)(base + segment->p_memsz),
					page_bytes);
	}
	return 0;
}

void zero_pages_release(const char *library)
{
	dl_iterate_phdr(on_library, (void *)library);
}
