/*
 * XLA, which compiles for JAX, tunes each matrix product with dozens of candidate kernels. It fills
 * their inputs, runs each, checks it, and times it once more behind a kernel that holds its stream
 * back. A replay in between would take seconds and leave the caches cold, so that another candidate
 * could win. These launches are therefore not measured.
 *
 * XLA's own kernels are known by name. A candidate is not, and the same thread may go on to the
 * program's real work. But the frames that the fill shares with the first check and the first hold
 * lead to the tuner, so a candidate is a launch that has them too.
 */
#pragma once

#include <pthread.h>

#include "agent/callers/native_stack.h"
#include "agent/session/function.h"

/* In the order in which a tuning first launches them. */
enum tuner_kernel {
	TUNER_NONE,
	TUNER_FILL,
	TUNER_CHECK,
	TUNER_HOLD,
};

struct tuning {
	/* The furthest that it has come. None while no tuning is under way. */
	enum tuner_kernel stage;
	pthread_t thread;
	/* Those of its first launch, cut down to what later stages shared. */
	struct native_frames frames;
	/* Since the fill, and before any frames are known to be the tuner's. */
	unsigned early_launches;
	/* Of the latest launch. */
	struct native_frames present;
};

/* Call it for each launch, on its thread. Returns whether it is part of a tuning. */
bool tuning_follow_launch(struct tuning *tuning, const struct function *function);

void tuning_finish(struct tuning *tuning);
