/* Makes an overview of a trace: its kernels, their ranges, and what fills each device's time. */
#pragma once

#include "client/analysis/overview/overview.h"
#include "client/report/trace_reader.h"

/* Sees each launch that the overview counts, in time order. Returns whether it has listed it. */
typedef bool launch_lister(void *context, const struct trace_event *launch,
			   const struct overview_row *range);

/* Reads all that the reader has. `list` may be NULL. */
bool trace_totals_read(struct overview *overview, struct trace_reader *reader,
		       const struct options *options, launch_lister *list, void *context,
		       GError **error);
/*
 * Adds what the trace in a live report knows to the overview of its launches, before
 * overview_conclude(). It does nothing unless all reports are live.
 */
void trace_totals_add_live(struct overview *overview, const struct options *options,
			   const struct report_source *sources, size_t count);
