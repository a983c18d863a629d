/*
 * Range replay: all the work between two marks is measured as one, and runs as concurrently as the
 * program made it. The marks are profiler start and stop, or the ranges of an include. Needs the
 * call lock.
 */
#pragma once

#include "agent/cuda/replay/launch_info.h"
#include "agent/cuda/replay/measurement.h"

enum range_state {
	/* Between ranges, or in one that has had no work yet. */
	RANGE_OUTSIDE,
	RANGE_LEFT_OUT,
	/* Its values look whole, so the user must hear of any further launch in it. */
	RANGE_ENDED_EARLY,
	RANGE_TIMED,
	RANGE_COUNTED,
};

struct range {
	struct measurement *measurement;
	enum range_state state;
	/* By the program's call of profiler start. */
	bool is_started;
	struct context *context;
	struct launch launch;
	/* Of its first kernel. */
	CUstream stream;
	pthread_t thread;
	int64_t begun_ns;
	int64_t lasted_ns;
	unsigned calls_under_way;
	const char *ending_call;
	/* It is only timed, and began before earlier work had finished. */
	bool is_behind_work;
	bool has_told_of_context;
	bool has_told_of_capture;
};

static inline bool range_is_open(const struct range *range)
{
	return range->state == RANGE_TIMED || range->state == RANGE_COUNTED;
}

/* For a call that transfers, waits or orders, or with `info` launches. False if it is in no range.
 */
bool range_enter(struct range *range, struct call *call, struct launch_info *info);

/* For a call that is IN_RANGE. */
void range_exit(struct range *range, struct call *call);

/* Any other call, which a replay could not repeat. */
void range_meet_unsupported(struct range *range, const struct call *call);

/* Ends the range with the values that it has so far. `call_name` must last. */
void range_meet_context_end(struct range *range, const char *call_name);

/* Both may release the call lock for a while. */
void range_on_profiler_call(struct range *range, bool is_start);
void range_on_annotation(struct range *range);

/* Ends the range early, and leaves the rest of it unprofiled. With a reason, it gets no values. */
void range_cut_short(struct range *range, enum reason why_void);
