/*
 * The counters during a run of the program that they do not count. They are on only for the guard,
 * for the warp sampler, or for their first start, since kernels take other times beside them.
 */
#pragma once

#include "agent/cuda/replay/measurement.h"

/* Starts or returns them, for a run whose `first` step is about to happen. */
enum reason undisturbed_begin(struct measurement *measurement, const struct step *first);

/* Likewise before each later launch. False if they cannot be started in the midst of this run. */
bool undisturbed_admit(struct measurement *measurement, const struct step *step);

/* Outside a run, before a kernel's first launch. The GPU must be idle. */
void undisturbed_enable_sampler(struct measurement *measurement, struct context *context);

bool undisturbed_stop_guard(struct measurement *measurement);

/* Once the guard has stopped: asks the worker for what it counted. `data` is the measurement. */
bool undisturbed_spared_host(void *data);
