/* The tables of the summary page: a total for each name, and each table's busy time. */
#pragma once

#include "client/analysis/trace/busy_time.h"
#include "client/analysis/trace/duration_totals.h"
#include "client/output/trace/trace_page.h"

struct trace_table {
	enum trace_category category;
	/* These two only for a device. Those of several reports are one if they are alike. */
	const Acu__Device *device;
	const char *host;
	/* The group of its totals, and its resource in the busy time. */
	uint32_t number;
	uint64_t row_count;
	/* With the events that the filter leaves out, like the busy time. */
	uint64_t event_count;
};

struct trace_row {
	const struct trace_table *table;
	Acu__TraceKind kind;
	const char *domain;
	const char *name;
	const struct durations *durations;
};

struct trace_summary {
	struct trace_page *page;
	/* Of struct trace_table, by number: the host's, the ranges', then the devices'. */
	GPtrArray *tables;
	/* Of the same, by device record and by what tells devices apart. */
	GHashTable *by_record;
	GHashTable *by_identity;
	struct duration_totals *totals;
	struct busy_time *busy_time;
};

/* Reads all of the page's events. Call trace_summary_finish() whether or not it succeeds. */
bool trace_summary_make(struct trace_summary *summary, struct trace_page *page, GError **error);
void trace_summary_finish(struct trace_summary *summary);

/* By table, then the greatest total first. Valid until the next call. */
bool trace_summary_next(struct trace_summary *summary, struct trace_row *row);
