/*
 * Durations from a pair of events, for graphs that could not be read. Their kernel records would
 * not do, as nothing says how many there are to be. This needs the call lock.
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
	bool has_end;
};

struct event_timing {
	/* Both of their events are recorded. */
	VECTOR(struct event_pair) pairs;
};

/* On entry to the launch, whose context must be current. False if it cannot be timed. */
bool event_timing_begin(struct event_pair *pair, const struct launch_request *request,
			uint32_t correlation_id, const struct launch *launch);

/* At its exit, before the call lock is taken, so that the wait for it is not timed. */
void event_timing_mark_end(struct event_pair *pair);

/* After that. */
void event_timing_end(struct event_timing *timing, struct event_pair pair, bool has_failed);

/* Completes the launches that have ended. It would spoil a capture. */
void event_timing_collect(struct event_timing *timing);

/* Gives up the launches of a context that is about to end, or all of them for NULL. */
void event_timing_abandon(struct event_timing *timing, CUcontext context);
