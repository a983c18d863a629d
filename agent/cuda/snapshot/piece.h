/* A stretch of the program's memory that a snapshot hashes and copies as one. */
#pragma once

#include "agent/cuda/program/memory.h"
#include "agent/cuda/snapshot/copy_store.h"

/* Of the program's own run. */
enum moment {
	BEFORE,
	AFTER,
	MOMENTS,
};

struct piece {
	CUdeviceptr live;
	size_t size;
	enum region_kind kind;
	/* Managed memory is read through this buffer, so that it does not migrate. */
	CUdeviceptr staging;
	/* Otherwise it is pinned, and a counter shows whether launches touch it. */
	bool is_hashed;
	/* It is to get a copy. */
	bool is_wanted;
	/* It was allocated during the program's run, so only its copy can be hashed. */
	bool is_new;
	uint64_t hash[MOMENTS];
	/* NULL if it is only hashed. */
	const struct copy *copy[MOMENTS];
};
