/*
 * Finds pointers to pageable host memory, for GPUs that can follow them. Such memory has no copy,
 * and the counter of accesses to the host misses pages that have migrated to the GPU. So any word
 * that looks like such a pointer forbids a replay.
 */
#pragma once

#include "agent/cuda/kernels/hash.h"
#include "agent/cuda/program/memory.h"

/* The kernel reads these layouts. */
struct address_range {
	uint64_t start;
	uint64_t end;
};

struct pointer_search {
	/* Struct hash_job, one for each block. Its result becomes 1 if it holds such a word. */
	CUdeviceptr jobs;
	/* In address order, and at least one. */
	CUdeviceptr ranges;
	uint64_t range_count;
};

/* Both are true in doubt. */
bool pageable_is_pointed_to(const struct memory_map *map, const void *words, size_t size);

/* For memory on the GPU. The arguments are those of hash_run(). */
bool pageable_is_pointed_to_from(struct context *context, CUdeviceptr table, struct hash_job *jobs,
				 size_t count);
