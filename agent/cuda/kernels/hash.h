/* Hashes many pieces of memory with one launch. */
#pragma once

#include "agent/cuda/program/context.h"

/* Hashing is fastest when no job is larger than this. */
#define HASH_JOB_BYTES (8UL << 20)
/* Two hashes compare only if both jobs had their addresses aligned to this, or neither had. */
#define HASH_ALIGNMENT 16

/* The kernel reads this layout. */
struct hash_job {
	CUdeviceptr from;
	uint64_t size;
	/* The hash, which depends on every byte and on its offset in the job. */
	uint64_t result;
};

/* Gives the current context its private stream, and what any kernel of ours needs. */
bool hash_prepare(struct context *context);

/* `table` is GPU memory with room for the jobs. Returns when they are done. */
bool hash_run(const struct context *context, CUdeviceptr table, struct hash_job *jobs,
	      size_t count);

/* Likewise for another kernel that takes a job for each column of its grid, and one argument. */
bool hash_launch(CUfunction kernel, const CUlaunchConfig *shape, CUdeviceptr argument,
		 CUdeviceptr table, struct hash_job *jobs);

/* A launch that does no work. */
void hash_nothing(const struct context *context);
