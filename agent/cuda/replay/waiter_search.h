/*
 * A kernel that waits for work which the program issued after it would never end in a replay on one
 * stream. So a log of several streams first runs on those, a step at a time, where a kernel that
 * does not finish by itself can be set free by issuing the rest.
 */
#pragma once

#include "agent/cuda/replay/measurement.h"

bool waiter_search_is_needed(const struct call_log *log);

/*
 * Returns the place of the first launch that waits, or the number of launches. All the work took
 * `age_ns` in the program's run. The log must be prepared. Spoils the measurement if the search
 * fails.
 */
size_t waiter_search_run(struct measurement *measurement, int64_t age_ns);
