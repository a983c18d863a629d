/* Compares copies of some memory on the GPU, and writes single bytes back. */
#pragma once

#include "agent/cuda/program/context.h"

/* The kernel reads this layout. A byte is "the launch's" where `before` and `after` differ. */
struct byte_restore_job {
	CUdeviceptr live;
	CUdeviceptr before;
	CUdeviceptr after;
	/* A copy of `live`, since reading managed memory would move it. */
	CUdeviceptr now;
	/*
	 * The launch's bytes get their values from here, and other bytes that have changed are
	 * taken into `before` and `after`. Zero to only set `has_strayed`.
	 */
	CUdeviceptr target;
	uint64_t size;
	/* One of the launch's bytes is not as in `after`. Then every byte counts as the launch's.
	 */
	uint64_t has_strayed;
};

/* Returns when the job is done. The context must be current, and have had hash_prepare(). */
bool byte_restore_run(struct context *context, struct byte_restore_job *job);
