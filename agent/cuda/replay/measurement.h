/*
 * One round of counter passes over some of the program's work: from the lease, through the
 * program's own run and the replays, to the report. At most one is open. All of this needs the
 * gate.
 */
#pragma once

#include "agent/cuda/counters/counters.h"
#include "agent/cuda/program/step.h"
#include "agent/session/launch.h"

/* What becomes of the program's own run, if the work is replayed. */
enum first_run {
	FIRST_RUN_KEPT,
	/* Its counters serve only the proof, since it ran at another pace than a replay does. */
	FIRST_RUN_REDONE,
	FIRST_RUN_UNCOUNTED,
};

struct round_plan {
	struct context *context;
	enum counted counted;
	enum first_run first_run;
	const struct step *first;
	/* Why the work must not be replayed, or NULL. */
	const char *hazard;
	/* See snapshot_open(). */
	bool watches_host;
};

struct replay {
	/* Issues the counted work once, and returns when it has finished. */
	bool (*issue)(void);
	/* Optional: work before and after it that is not counted. */
	bool (*lead_in)(void);
	bool (*lead_out)(void);
	/* Why its instructions must not be counted, or NULL. */
	const char *why_no_counts;
};

struct round {
	/* NULL while no round is open. */
	struct context *context;
	uint64_t serial;
	/* The pass that the program's own run collects. */
	unsigned pass;
	bool will_replay;
	/* Why not, unless it is the mode or a single pass. */
	const char *missing_reason;
	/* The round frees them. */
	VECTOR(struct step) steps;
	unsigned launch_count;
};

extern struct round round_now;

/* Whether the session's mode and plan call for replay at all. */
bool round_wants_replay(const struct context *context);

/*
 * Returns why the work cannot be measured, as a string that lasts, or NULL. The context must be
 * current, here and in the calls that end the round.
 */
const char *round_open(const struct round_plan *plan);

/* Tells the worker of the next kernel or span that the counters see. */
void round_add_launch(struct launch *launch);

/* There will be no replay after all. `why` must last until the round closes. */
void round_give_up(const char *why);

/* Likewise, and the counters are not to be trusted either. */
void round_spoil(const char *why);

/* The program's run is over. Gives up unless it is proven that a replay can be undone. */
void round_end_first_run(void);

/* For a replay: issues a kernel, a fill or a copy on the private stream. */
bool round_issue_step(const struct step *step);

/* Replays and restores, and returns once the launches added so far are in the report. */
void round_report(const struct replay *replay);

void round_close(void);

/* Whether a replay would run one of the recorded launches differently after this setting. */
bool round_depends_on_attribute(CUfunction function, CUfunction_attribute attribute, int value);

/* Returns counters that are idle or wanted. */
void round_tick(void);

/* The tick could not return them, as the target kept the GPU busy. */
bool round_has_counters_due(void);
