/*
 * How each kernel and launch shape differs between the ranks of a job: a summary whose values are
 * the ranks' means. A report's ranks are folded in when it ends, so memory does not grow with the
 * number of launches, and by only four bytes for each kernel of a further rank.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "client/analysis/profile/summary.h"

#define RANK_SUMMARY_MAX_BYTES (1UL << 30)

struct rank_summary {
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

void rank_summary_init(struct rank_summary *by_rank, size_t max_bytes);
void rank_summary_finish(struct rank_summary *by_rank);

void rank_summary_add(struct rank_summary *by_rank, const struct kernel_view *view,
		      const GArray *groups);

/* `processes` holds Acu__Process. Those without launches count as ranks too. */
void rank_summary_end_report(struct rank_summary *by_rank, const GPtrArray *processes);

/* Completes the summary. Fails if it would not fit, or if no process has a rank. */
bool rank_summary_conclude(struct rank_summary *by_rank, GError **error);

/* Warns of launches and ranks that a concluded rank summary leaves out, or counts twice. */
void rank_summary_tell_of_gaps(const struct rank_summary *by_rank);

/* Lists of ranks are arrays of uint32_t. A rank is there once for each report that holds it. */
GArray *rank_list_create(void);
void rank_list_sort(GArray *list);

/* The rest take sorted lists. */
GArray *rank_list_subtract(const GArray *all, const GArray *some);

/* These give "0,2,5-7" or "", for g_free(). The gaps are the ranks below `size` that it lacks. */
char *rank_list_format(const GArray *list);
char *rank_list_format_repeated(const GArray *list);
char *rank_list_format_gaps(const GArray *list, uint32_t size);
