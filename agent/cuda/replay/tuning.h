/*
 * XLA, which compiles for JAX, tunes each matrix product with dozens of candidate kernels. A
 * candidate has a trial, which kernels of XLA's own then check, and runs again behind a kernel that
 * holds its stream back. Pinned memory is freed between the steps, so each candidate would take
 * four windows or more. All of these launches are only timed.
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
	/* It has held its stream back since. */
	bool has_held_stream;
};

/* For each launch, before a window admits it. */
void tuning_follow_launch(struct tuning *tuning, const struct measurement *measurement,
			  const struct function *function);

/* Whether the launch is known beforehand to be part of the tuning. */
bool tuning_includes(const struct tuning *tuning, const struct measurement *measurement,
		     const struct step *step);

/*
 * Whether the open window is a trial, given that this thread now fills pinned memory or holds its
 * stream back. XLA does the first before a check, and the second to time the candidate.
 */
bool tuning_has_made_trial(const struct tuning *tuning, const struct measurement *measurement);
