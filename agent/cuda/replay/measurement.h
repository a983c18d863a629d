/*
 * The counter passes over some of the program's work: from the lease, through the program's own run
 * and the replays, to the report. Windows, ranges and graph nodes all go through it, one at a time.
 * All of this needs the call lock.
 */
#pragma once

#include "agent/cuda/activity/timing.h"
#include "agent/cuda/counters/counters.h"
#include "agent/cuda/replay/call_log.h"
#include "agent/cuda/replay/watchdog.h"
#include "agent/cuda/snapshot/snapshot.h"

/* In this order, and from the last back to the first. */
enum phase {
	PHASE_IDLE,
	/* The program makes its calls, and they are recorded. */
	PHASE_PROGRAM_RUN,
	/* That run is checked for changes that a replay could not undo. */
	PHASE_PROOF,
	/* The other passes are made if they can be, and the launches are reported. */
	PHASE_REPLAY,
};

/* It only ever moves down this list. */
enum outlook {
	OUTLOOK_REPLAY,
	OUTLOOK_ONE_PASS,
	/* Not even the counters of the program's run can be trusted. */
	OUTLOOK_SPOILT,
};

/* What becomes of the program's own run, if the work is replayed. */
enum first_run {
	FIRST_RUN_KEPT,
	/* Its counters serve only the proof, since it ran at another pace than a replay does. */
	FIRST_RUN_REDONE,
	FIRST_RUN_UNCOUNTED,
};

struct measurement_plan {
	struct context *context;
	enum counted counted;
	enum first_run first_run;
	/* Why the work must not be replayed. */
	enum reason hazard;
	/* See snapshot_open(). */
	bool watches_host;
};

/* How the work is replayed. Each function gets `owner`, and all but `issue` are optional. */
struct replay {
	void *owner;
	/* After the proof of work that was to be replayed, whichever way it went. */
	void (*after_proof)(void *owner);
	/* For more launches than the counters hold: adds the next of them, or is false at the end.
	 */
	bool (*add_next_launches)(void *owner);
	/* Issues the counted work once, and returns when it has finished. */
	bool (*issue)(void *owner);
	/* Work before and after it that is not counted. */
	bool (*lead_in)(void *owner);
	bool (*lead_out)(void *owner);
	/* Why its instructions must not be counted. */
	enum reason why_no_counts;
};

struct measurement {
	struct program *program;
	struct timing *timing;
	struct counters counters;
	struct snapshot snapshot;
	struct watchdog watchdog;
	struct call_log log;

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
	unsigned launch_count;
	bool must_release;

	/* Between measurements. The counters are due when they should be returned but the GPU is
	 * busy. */
	int64_t closed_ns;
	bool are_counters_due;
	bool has_drained_in_vain;
	bool has_large_windows;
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

/* Tells the worker of the next kernel or range that the counters see. */
void measurement_add_launch(struct measurement *measurement, struct launch *launch);

/* There will be no replay after all, unless `why` is NO_REASON. */
void measurement_give_up(struct measurement *measurement, enum reason why);

void measurement_spoil(struct measurement *measurement, enum reason why);

/* For a replay: issues a kernel, a fill or a copy on the private stream. */
bool measurement_issue(struct measurement *measurement, const struct step *step);

/* Ends the program's run, replays, restores, and returns once the launches are in the report. */
void measurement_close(struct measurement *measurement, const struct replay *replay);

/* Returns counters that are idle or wanted, and copies that are idle. */
void measurement_tick(struct measurement *measurement);

/* Once it is idle. */
void measurement_finish(struct measurement *measurement);
