/* A launch of an application replay's first run, with what each run has given it. */
#pragma once

#include "daemon/user/passes/merge.h"
#include "daemon/user/passes/repeats.h"

/* A launch's source counters while it waits for further runs. The entries are in the spill file. */
struct kept_counters {
	struct source_counters head;
	struct spill_slot slot;
};

struct kept_launch {
	/* A copy. */
	struct finished_launch first;
	struct run_process *process;
	struct merge merge;
	struct kept_counters source;
	/* Why a run gave it no pass, or NULL. */
	const char *missing_reason;
	unsigned latest_run;
	bool was_missed;

	/* It has no plan until a run collects the fast counters. */
	struct merge fast;
	/* Its own if `is_original`, or else that of the launch that it repeats; or NULL. */
	struct original *original;
	bool is_original;
	/* The later runs leave it out, and it borrows the slow counters. */
	bool is_skipped;
};

struct kept_launch *kept_launch_create(const struct finished_launch *launch,
				       struct run_process *process, struct spill *spill);
void kept_launch_destroy(void *data);

void kept_launch_add_fast_pass(struct kept_launch *kept, const struct collected *collected);

/* `launch` is the same one in the present run. `collected` is NULL if it has no counter data. */
void kept_launch_add(struct kept_launch *kept, const struct finished_launch *launch,
		     const struct collected *collected);

void kept_launch_skip(struct kept_launch *kept);

/* `why_no_counts` is NULL unless there was no run to count instructions. */
void kept_launch_record(struct kept_launch *kept, struct recorder *recorder,
			const char *why_no_counts);
