/*
 * XLA, which compiles for JAX, tunes each matrix product with dozens of candidate kernels. It fills
 * their inputs, runs each, checks it, and times it once more behind a kernel that holds its stream
 * back. A replay in between would take seconds and leave the caches cold, so that another candidate
 * could win. These launches are therefore not measured.
 *
 * XLA's own kernels are known by name. A candidate is not, and the same thread may go on to the
 * program's real work. But the outer frames that XLA's kernels share lead to the tuner, so a
 * candidate is a launch that has them too. Any other launch ends the tuning.
 */
#pragma once

#include <pthread.h>

#include "agent/callers/native_stack.h"
#include "agent/session/function.h"

struct tuning {
	bool is_under_way;
	pthread_t thread;
	/* Those of its first launch, cut down to what XLA's later kernels shared. */
	struct native_frames frames;
	/* No frames are known to be the tuner's yet, so the thread's next launches are taken. */
	bool has_only_filled;
	/* Since XLA's latest kernel. */
	unsigned candidate_launches;
	/* Of the latest launch. */
	struct native_frames present;
};

/* Call it for each launch, on its thread. Returns whether it is part of a tuning. */
bool tuning_follow_launch(struct tuning *tuning, const struct function *function);

void tuning_finish(struct tuning *tuning);
