/* The session's launch filter, and what it has seen, for explaining a result with no launches. */
#pragma once

#include <glib.h>

#include "proto/session_memory.h"
#include "session.pb-c.h"

struct filter_stats {
	struct launch_filter filter;
	/* The memory behind filter.counts, if those are set. */
	int counts_fd;
	struct session_memory *memory;
	struct process_flags *processes;
	bool has_launch_buffers;
	/* Of Acu__Function, which the recorder owns, and of Acu__Range. */
	GPtrArray *functions;
	size_t function_bytes;
	GPtrArray *ranges;
};

/* Makes the counts that every agent maps. Call filter_stats_finish() in any case. */
bool filter_stats_init(struct filter_stats *filter_stats, const Acu__Filter *rules, GError **error);
void filter_stats_finish(struct filter_stats *filter_stats);

/* Clears the counts, for another run of the program. */
void filter_stats_restart(struct filter_stats *filter_stats);

void filter_stats_add_function(struct filter_stats *filter_stats, const Acu__Function *function);
void filter_stats_add_range(struct filter_stats *filter_stats, const Acu__Range *range);

/* For message_free(). */
Acu__FilterStats *filter_stats_to_message(const struct filter_stats *filter_stats);
