/* Hashes, and if asked copies, many pieces of memory with one launch. */
#pragma once

#include "agent/cuda/context.h"

/* The sweep is fastest when no job is larger than this. */
#define SWEEP_JOB_BYTES (8UL << 20)

/* The kernel reads this layout. */
struct sweep_job {
	CUdeviceptr from;
	/* Zero to only hash. */
	CUdeviceptr to;
	uint64_t size;
	/*
	 * Depends on every byte and on its offset in the job. Two hashes compare only if both jobs
	 * had their addresses aligned to 16 bytes, or neither had.
	 */
	uint64_t hash;
};

/* Into the current context. NULL if that fails. */
CUfunction sweep_load_kernel(void);

/* `table` is GPU memory with room for the jobs. Returns when they are done. */
bool sweep_run(const struct context *context, CUdeviceptr table, struct sweep_job *jobs,
	       size_t count);

/* Reads enough unrelated memory to leave the GPU's caches cold and clean. */
bool sweep_evict_caches(const struct context *context);

/* A launch that does no work. */
void sweep_nothing(const struct context *context);

/* Frees the memory that sweep_evict_caches() keeps. Its context must be current. */
void sweep_release(void);
