/* Durations from CUPTI's activity records, for launches that run without counters. */
#pragma once

#include "agent/session/launch.h"

/* Call it on entry to the launch, with the gate. False if it cannot be timed. */
bool timing_add(uint64_t key, const struct launch *launch);

/* The key of a graph's node. That of a kernel or a whole graph is its call's correlation id. */
uint64_t timing_node_key(uint32_t correlation_id, const char *symbol, const uint64_t grid[3],
			 const uint64_t block[3]);

/* Needs the gate. If true, give the gate up and call timing_collect(). */
bool timing_prepare_to_collect(void);

/* Reports the launches that have finished. A flush can wait for launch calls in progress. */
void timing_collect(void);

/* Reports all launches, finished or not. */
void timing_give_up(void);

/* Likewise, and stops tracing. With the gate, it must be quiet. */
void timing_stop(void);

/* Stops tracing that is not in use, since it slows every launch. Needs the gate. */
void timing_tick(void);

bool timing_is_on(void);
