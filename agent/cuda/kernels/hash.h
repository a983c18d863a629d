/* Hashes many pieces of memory with one launch. */
#pragma once

#include "agent/cuda/program/context.h"

/* The sweep is fastest when no job is larger than this. */
#define SWEEP_JOB_BYTES (8UL << 20)
/* Two hashes compare only if both jobs had their addresses aligned to this, or neither had. */
#define SWEEP_ALIGNMENT 16

/* The kernel reads this layout. */
struct sweep_job {
	CUdeviceptr from;
	uint64_t size;
	/* The hash, which depends on every byte and on its offset in the job. */
	uint64_t result;
};

/* Into the current context. NULL if that fails. */
CUfunction sweep_load_kernel(void);

/* `table` is GPU memory with room for the jobs. Returns when they are done. */
bool sweep_run(const struct context *context, CUdeviceptr table, struct sweep_job *jobs,
	       size_t count);

/* Likewise for another kernel that takes a job for each column of its grid, and one argument. */
bool sweep_launch(CUfunction kernel, const CUlaunchConfig *shape, CUdeviceptr argument,
		  CUdeviceptr table, struct sweep_job *jobs);

/* A launch that does no work. */
void sweep_nothing(const struct context *context);
