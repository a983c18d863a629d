/* Durations from CUPTI's activity records, for launches that run without counters. */
#pragma once

#include "agent/cuda/activity/event_timing.h"

struct timing {
	struct program *program;
	bool is_by_node;
	bool is_on;
	bool has_complained;
	unsigned idle_ticks;
	struct event_timing events;
};

/* Call it on entry to the launch, with the call lock. False if it cannot be timed. */
bool timing_add(struct timing *timing, uint64_t key, const struct launch *launch);

/* The key of a graph's node. That of a kernel or a whole graph is its call's correlation id. */
uint64_t timing_node_key(uint32_t correlation_id, const char *symbol, const uint64_t grid[3],
			 const uint64_t block[3]);

/* Completes the launches that events have timed. Needs the call lock. */
void timing_collect_events(struct timing *timing);

/* Reports all launches, finished or not. With the call lock, that must be quiet. */
void timing_report_all(const struct timing *timing);

/* Likewise, and turns the records off. Needs the call lock. */
void timing_stop(struct timing *timing);

/* Turns records off that are not in use, since they slow every launch. Needs the call lock. */
void timing_tick(struct timing *timing);
