/*
 * XLA, which compiles for JAX, tunes each matrix product with dozens of candidate kernels. It
 * checks each candidate with kernels of its own, and frees pinned memory between any two steps, so
 * all of that would take four windows or more. Those checks and the candidates' trials are only
 * timed.
 *
 * Nothing marks the end of the tuning, and the same thread may go on to the program's real work. So
 * a trial is recorded like any other launch, and is told by the call that follows it.
 */
#pragma once

#include "agent/cuda/replay/measurement.h"

struct tuning {
	/* It made the latest check. */
	pthread_t thread;
	/* The serial of the measurement after that, or 0 once the launches since fit no trial. */
	uint64_t next_measurement;
	unsigned launch_count;
};

bool tuning_is_check(const struct measurement *measurement, const struct function *function);

/* For each launch, before a window admits it. */
void tuning_follow_launch(struct tuning *tuning, const struct measurement *measurement,
			  const struct function *function);

/*
 * Whether the open window is a trial, given that this thread now fills pinned memory or holds its
 * stream back. XLA does the first before a check, and the second to time the candidate.
 */
bool tuning_has_made_trial(const struct tuning *tuning, const struct measurement *measurement);
