/*
 * Durations from a pair of events, for graphs that could not be read. Their kernel records would
 * not do, as nothing says how many there are to be. All of this needs the call lock.
 */
#pragma once

#include "agent/cuda/program/program.h"
#include "agent/session/launch.h"

struct event_pair {
	CUcontext context;
	CUstream stream;
	CUevent start;
	CUevent end;
	uint64_t key;
};

struct event_timing {
	/* Both of their events are recorded. */
	VECTOR(struct event_pair) pairs;
};

/* On entry to the launch, whose context must be current. False if it cannot be timed. */
bool event_timing_begin(struct event_pair *pair, const struct launch_request *request,
			uint32_t correlation_id, const struct launch *launch);

/* At its exit. */
void event_timing_end(struct event_timing *timing, struct event_pair pair, bool has_failed);

/* Completes the launches that have ended. It would spoil a capture. */
void event_timing_collect(struct event_timing *timing);

/* The context is about to end. */
void event_timing_leave_context(struct event_timing *timing, CUcontext context);

void event_timing_finish(struct event_timing *timing);
