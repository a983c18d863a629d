/*
 * CUPTI's coming and going in a program that is at work. Contexts and stream captures that began
 * before it came show only in the calls that use them.
 */
#pragma once

#include "agent/base/vector.h"
#include "agent/cuda/program/program.h"
#include "agent/cuda/replay/call.h"

/* All of it needs the call lock, except to read `is_temporary`. */
struct late_start {
	/* CUPTI came for an attachment, and is to leave after it. */
	atomic_bool is_temporary;
	bool looks_for_captures;
	/* The ids of those that the program's count has held during the search. */
	VECTOR(uint64_t) captures;
	int64_t next_leaving_ns;
};

/* Before the callbacks are turned on. */
void late_start_begin(struct late_start *start, struct program *program);

/* For each launch outside a session. */
void late_start_follow(struct late_start *start, struct program *program, const struct call *call);

/* Once a capture has begun, and before one ends. */
void late_start_follow_capture(struct late_start *start, struct program *program,
			       const struct call *call);

/*
 * Waits until every capture is known and none is in progress, and releases the lock meanwhile.
 * Tells the worker if that does not happen.
 */
bool late_start_settle(struct late_start *start, struct program *program);

/*
 * Holds the program's calls until the GPU is idle, as cuptiFinalize() would wait for that without a
 * limit. If true, it has forgotten what would go stale. Tries that fail cost 1% of the time at
 * most.
 */
bool late_start_prepare_to_leave(struct late_start *start, struct program *program);
