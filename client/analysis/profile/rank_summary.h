/*
 * How each kernel and launch shape differs between the ranks of a job: a summary whose values are
 * the ranks' means. A report's ranks are folded in when it ends, so memory does not grow with the
 * number of launches, and by only four bytes for each kernel of a further rank.
 */
#pragma once

#include "client/analysis/profile/summary.h"

#define SPREAD_MAX_BYTES (1UL << 30)

struct spread {
	struct summary summary;
	/* Of struct rank_sums by entry and rank, for the report that is being read. */
	GHashTable *open;
	size_t open_bytes;
	size_t folded_bytes;
	size_t max_bytes;
	bool has_overflowed;
	uint64_t rankless_count;
	/* The greatest that any process has told, or 0. */
	uint32_t job_size;
};

void spread_init(struct spread *spread, size_t max_bytes);
void spread_finish(struct spread *spread);

void spread_add(struct spread *spread, const struct kernel_view *view, const GArray *groups);

/* `processes` holds Acu__Process. Those without launches count as ranks too. */
void spread_end_report(struct spread *spread, const GPtrArray *processes);

/* Completes the summary. Fails if it would not fit, or if no process has a rank. */
bool spread_conclude(struct spread *spread, GError **error);

/* Warns of launches and ranks that a concluded spread leaves out, or counts twice. */
void spread_tell_of_gaps(const struct spread *spread);
