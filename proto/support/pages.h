/*
 * Large zeroed buffers for counter data, whose page faults would otherwise cost more than its use.
 */
#pragma once

#include <stdint.h>
#include <sys/mman.h>

static inline uint8_t *pages_allocate(size_t size)
{
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		return NULL;
	madvise(pages, size, MADV_HUGEPAGE);
	return pages;
}

static inline void pages_free(uint8_t *pages, size_t size)
{
	if (pages)
		munmap(pages, size);
}
