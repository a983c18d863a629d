/*
 * The counter passes over some of the program's work: from the lease, through the program's own run
 * and the replays, to the report. Windows, ranges and graph nodes all go through it, one at a time.
 * All of this needs the call lock.
 */
#pragma once

#include "agent/cuda/activity/timing.h"
#include "agent/cuda/counters/counters.h"
#include "agent/cuda/replay/call_log.h"
#include "agent/cuda/replay/function_attributes.h"
#include "agent/cuda/replay/watchdog.h"
#include "agent/cuda/snapshot/snapshot.h"

/* How long work may make no progress before it is taken to be waiting for the program. */
#define STALL_NS (10 * NS_PER_SECOND)
/* Likewise where that is likely, or where little is lost by going on. */
#define SUSPICIOUS_DRAIN_NS (500 * NS_PER_MS)

/* In this order, and from either of the last two back to the first. */
enum phase {
	PHASE_IDLE,
	/* The program makes its calls, and they are recorded. */
	PHASE_PROGRAM_RUN,
	/* That run is checked for changes that a replay could not undo. */
	PHASE_PROOF,
	/* The passes are made if they can be, and the launches are reported. */
	PHASE_REPLAY,
	/*
	 * Instead of the last two: the run has not ended. Freeing the copies and the counters would
	 * wait for it, so that is put off.
	 */
	PHASE_ABANDONED,
};

/* It only ever moves down this list. */
enum outlook {
	OUTLOOK_REPLAY,
	OUTLOOK_OWN_RUN_ONLY,
	/* Not even the counters of the program's run can be trusted. */
	OUTLOOK_SPOILT,
};

/* What is measured in the program's own run. */
enum own_run {
	/* One pass. If the work is replayed, that serves only the proof. */
	OWN_RUN_COUNTED,
	/* Nothing that would disturb it. Work that cannot be replayed is counted instead. */
	OWN_RUN_UNDISTURBED,
	/* Likewise, for work that must not be counted in place. */
	OWN_RUN_NEVER_COUNTED,
};

struct measurement_plan {
	struct context *context;
	enum counted counted;
	enum own_run own_run;
	/* If the run is counted, these fast counters will do, in their first pass. Or NULL. */
	const Acu__DevicePlan *fast_plan;
	/* Why the work must not be replayed. */
	enum reason hazard;
	/* See snapshot_open(). */
	bool watches_host;
	/* For the host, so that the counters could not be returned meanwhile. */
	bool is_likely_to_wait;
	/* Unless 0, the guard is to show whether these are used; see unused_pointers.h. */
	uint64_t tried_words;
};

/* How the work is replayed. Each function gets `owner`. */
struct replay {
	void *owner;
	/* After the proof of work that was to be replayed, whichever way it went. */
	void (*after_proof)(void *owner);
	/* Returns why launches may lack their source counters. */
	enum reason (*make_passes)(void *owner);
};

/* A kernel, a graph or a range that the worker has been told of. */
struct measured_launch {
	/* In the call log. */
	size_t step;
	uint32_t function;
	bool is_profiled;
	/* The passes that are being made are for it. */
	bool is_wanted;
	bool skips_source;
	/* From a replay without counters, or 0. */
	uint64_t undisturbed_ns;
	int64_t shared_config_bytes;
};

struct measurement {
	struct program *program;
	struct timing *timing;
	struct counters counters;
	struct snapshot snapshot;
	struct watchdog watchdog;
	struct call_log log;
	lowered_limits lowered_limits;

	enum phase phase;
	/* Counts up from 1. */
	uint64_t serial;
	struct measurement_plan plan;
	enum outlook outlook;
	/* Why it is not replayed, unless that is the mode or a single pass. */
	enum reason missing_reason;
	/* For REASON_RANGE_CALL. */
	const char *refused_call;
	/* The pass that the program's own run collects. */
	unsigned pass;
	/* By place. */
	VECTOR(struct measured_launch) launches;
	/* An undisturbed run may have one range around it, which counts accesses to host memory. */
	bool is_guarded;
	bool has_spared_host;
	bool must_release;
	/* It still met blocked work at the exit. CUPTI may be gone before that work ends. */
	bool is_beyond_release;

	/* Between measurements. The counters are due when they should be returned but the GPU is
	 * busy. */
	int64_t closed_ns;
	bool are_counters_due;
	/* Work has been queued that may be waiting for the program, or a kernel that is. */
	bool expects_blocked_work;
	bool has_blocked_kernel;
	/* Work that only might wait once did. A known kernel says nothing of such work. */
	bool has_met_blocked_work;
	/* Recorded launches since the last of a new kernel, and whether they have done without the
	 * counters. */
	unsigned known_launches;
	bool is_in_loop;
	/* Profiled launches so far that were not the first of their kernel and shape. */
	uint64_t repeat_count;
};

void measurement_init(struct measurement *measurement, struct program *program,
		      struct timing *timing, const char *binary_folder);

/* Whether the session's mode and the device's plan call for replay at all. */
bool measurement_wants_replay(const struct context *context);

/* Why no work can get counters at this moment. */
enum reason measurement_why_impossible(const struct program *program);

/* Begins the program's run, whose `first` step is about to happen. The context must be current. */
enum reason measurement_open(struct measurement *measurement, struct measurement_plan plan,
			     const struct step *first);

static inline bool measurement_will_replay(const struct measurement *measurement)
{
	return measurement->phase != PHASE_IDLE && measurement->outlook == OUTLOOK_REPLAY;
}

static inline void measurement_note_blocked_work(struct measurement *measurement)
{
	measurement->expects_blocked_work = measurement->has_blocked_kernel = true;
}

/* The most launches that one pass is to count. */
unsigned measurement_capacity(const struct measurement *measurement, enum counted counted);

/* Whether the counters have been held for long enough to hand them over. */
bool measurement_has_had_its_turn(const struct measurement *measurement);

/* Makes sure that measurement_add_launch() will succeed. */
bool measurement_reserve_launch(struct measurement *measurement);

/* Tells the worker of the next kernel, graph or range, whose step is the last in the log. */
void measurement_add_launch(struct measurement *measurement, struct launch *launch);

/* There will be no replay after all, unless `why` is NO_REASON. */
void measurement_give_up(struct measurement *measurement, enum reason why);

void measurement_spoil(struct measurement *measurement, enum reason why);

/* Ends the program's run, replays, restores, and returns once the launches are in the report. */
void measurement_close(struct measurement *measurement, const struct replay *replay);

/* Instead, for a run whose work goes on: reports the launches without values. */
void measurement_abandon(struct measurement *measurement, enum reason why);

/* Between measurements, before a kernel's first launch that is not profiled. */
void measurement_prepare_sampler(struct measurement *measurement, struct context *context);

/* Whether the counters are held, so that launches cannot be timed. */
bool measurement_blocks_timing(const struct measurement *measurement);

/* Between measurements: returns the counters. Only if `must` does it wait for blocked work. */
void measurement_release(struct measurement *measurement, bool must);

/* Returns counters that are idle or wanted, and copies that are idle. */
void measurement_tick(struct measurement *measurement);

/* Once it is idle. */
void measurement_finish(struct measurement *measurement);

/* As call_lock_wait_for_other_calls(), but briefly if they may wait for work that the program
 * holds. */
void measurement_wait_for_other_calls(struct measurement *measurement);
