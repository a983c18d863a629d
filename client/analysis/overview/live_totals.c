#include "client/analysis/overview/live_totals.h"

#include "client/analysis/overview/trace_totals.h"
#include "proto/protocol.h"

/* A long run has records for only some of its launches, which then stand for all. */
static void take_traced_totals(struct overview *overview, const struct overview *traced)
{
	const GPtrArray *rows = overview->rows[GROUPING_KERNEL];

	for (guint i = 0; i < rows->len; i++) {
		struct overview_row *row = rows->pdata[i];
		const struct overview_row *whole =
			g_hash_table_lookup(traced->rows_by_name[GROUPING_KERNEL], row->name);

		if (whole) {
			row->traced_count = whole->figures.launch_count;
			row->traced_ns = whole->figures.time_ns;
		}
	}
	overview->whole_ns = traced->whole_ns;
}

void live_totals_add(struct overview *overview, const struct options *options,
		     const struct report_source *sources, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (report_kind_of(&sources[i]) != REPORT_KIND_LIVE)
			return;

	struct trace_reader *reader = trace_reader_create(sources, count);
	struct overview traced;

	overview_init(&traced);
	overview->is_live = trace_totals_read(&traced, reader, options, NULL, NULL, NULL);
	overview->time = traced.time;
	if (overview->is_live && overview->total.launch_count >= LIVE_LAUNCHES_MAX)
		take_traced_totals(overview, &traced);
	overview_finish(&traced);
	trace_reader_destroy(reader);
}
