/*
 * CUPTI's coming to a program that is at work. Contexts and stream captures that began
 * before it came show only in the calls that use them.
 */
#pragma once

#include "agent/base/vector.h"
#include "agent/cuda/program/program.h"
#include "agent/cuda/replay/call.h"

/* All of it needs the call lock, except to read `has_older_contexts`. */
struct late_start {
	/* CUPTI came for an attachment, and no Python block follows the contexts. */
	atomic_bool has_older_contexts;
	/* When the search for captures ends. It goes on even if the attachment does not. */
	int64_t search_end_ns;
	/* The ids of those that the program's count has held during the search. */
	VECTOR(uint64_t) captures;
};

/* Before the callbacks are turned on. */
void late_start_begin(struct late_start *start, struct program *program);

bool late_start_is_searching(const struct late_start *start);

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
