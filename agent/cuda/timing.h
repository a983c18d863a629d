/* Durations from CUPTI's activity records, for launches that run without counters. */
#pragma once

#include "agent/launch.h"

/* Call it on entry to the launch, with the gate. False if it will not be reported. */
bool timing_add(uint32_t correlation_id, const struct launch *launch);

/* Reports the launches that have finished. Needs no gate. */
void timing_collect(void);

/* Reports all launches, finished or not, and stops tracing. Needs the gate. */
void timing_stop(void);

/* Collects, and stops tracing that is not in use, since it slows every launch. Needs the gate. */
void timing_tick(void);

bool timing_is_on(void);
