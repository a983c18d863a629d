/*
 * The counters during a run of the program that they do not count. They are on only for the guard,
 * for the warp sampler, or for their first start, since kernels take other times beside them.
 */
#pragma once

#include "agent/cuda/replay/measurement.h"

/* Starts or returns them, for a run whose `first` step is about to happen. */
enum reason undisturbed_begin(struct measurement *measurement, const struct step *first);

/* After that, and after the snapshot's last copy, which the guard might count. */
enum reason undisturbed_open_guard(struct measurement *measurement);

/* Whether the launch would be its kernel's first, and the warp sampler would not see it. */
bool undisturbed_lacks_sampler(const struct measurement *measurement, const struct step *step);

/* Before such a launch, in a run or outside one. The GPU must be idle, and other threads quiet. */
void undisturbed_enable_sampler(struct measurement *measurement, struct context *context,
				enum counted counted);

/* Before each launch of a run. Returns the counters once the program only repeats its kernels. */
void undisturbed_begin_launch(struct measurement *measurement, const struct step *step);

/* After each that has succeeded. */
void undisturbed_end_launch(const struct measurement *measurement, const struct step *step);

bool undisturbed_stop_guard(struct measurement *measurement);

/* Once the guard has stopped: asks the worker for what it counted. */
bool undisturbed_spared_host(struct measurement *measurement);

/* Likewise for the guard's counter in the slow passes of the run's replay. */
bool undisturbed_replay_touched_host(void);
