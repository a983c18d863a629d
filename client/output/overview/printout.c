#include "client/output/overview/printout.h"

#include <unistd.h>

#include "client/analysis/overview/profile_totals.h"
#include "client/analysis/overview/trace_totals.h"
#include "client/analysis/trace/event_filter.h"
#include "client/base/notice.h"
#include "client/output/profile/conditions_json.h"

#define JSON_VERSION 1
#define FEW_LAUNCHES 10

/* Both stop counting soon after FEW_LAUNCHES. */
static uint64_t count_profiled(struct launch_reader *reader)
{
	uint64_t count = 0;

	while (launch_reader_next_report(reader)) {
		while (count <= FEW_LAUNCHES && launch_reader_next(reader))
			count++;
		if (count > FEW_LAUNCHES)
			reader->source_count = reader->next_source;
	}
	return count;
}

static uint64_t count_traced(const struct options *options, const struct report_source *sources,
			     size_t source_count)
{
	struct trace_reader *reader = trace_reader_create(sources, source_count);
	struct event_filter filter;
	uint64_t count = 0;

	event_filter_init(&filter, options);
	for (struct trace_batch batch; count <= FEW_LAUNCHES && trace_reader_next(reader, &batch);)
		for (size_t i = 0; i < batch.event_count; i++)
			count += batch.events[i].site->function &&
				 event_filter_admits(&filter, batch.events[i].site);
	event_filter_finish(&filter);
	trace_reader_destroy(reader);
	return count;
}

bool overview_is_due(FILE *out, const struct options *options, bool is_trace,
		     const struct import_criteria *rules, const struct report_source *sources,
		     size_t count)
{
	/* The overview would hide what these ask to see. */
	bool names_rows =
		options->metrics->len || options->sections->len || options->summary || options->raw;

	if (options->page != PAGE_UNSET)
		return options->page == PAGE_OVERVIEW;
	if (names_rows || output_format_of(options) != OUTPUT_TEXT || !isatty(fileno(out)))
		return false;
	notice_mute(true);

	uint64_t launches = is_trace ? count_traced(options, sources, count)
				     : count_profiled(&(struct launch_reader){
					       rules, sources, count, out, .page = PAGE_DETAILS });
	notice_mute(false);
	return launches > FEW_LAUNCHES;
}

static void put_report(struct json_writer *json, const struct report *report)
{
	json_open(json, NULL, "\n{");
	conditions_json_put_origin(json, report);
	conditions_json_put_outcome(json, report);
	json_close(json, "}");
}

/* Both add each report to the open list in `json`. */
static bool read_profiles(struct overview *overview, struct launch_reader *reader,
			  struct json_writer *json)
{
	while (launch_reader_next_report(reader)) {
		while (launch_reader_next(reader))
			profile_totals_add(overview, reader, false);
		overview_note_report(overview, reader->report,
				     report_source_location(launch_reader_source(reader)));
		put_report(json, reader->report);
	}
	return !reader->has_failed;
}

static bool read_traces(struct overview *overview, struct trace_reader *reader,
			const struct options *options, struct json_writer *json)
{
	g_autoptr(GError) error = NULL;

	if (!trace_totals_read(overview, reader, options, NULL, NULL, &error))
		notice(NOTICE_ERROR, "%s", error->message);
	else if (overview->whole_ns > 0 && !overview->total.launch_count)
		notice(NOTICE_WARNING, "The filters leave none of the trace's launches.");
	for (guint i = 0; i < reader->reports->len; i++)
		put_report(json, ((struct trace_report *)reader->reports->pdata[i])->report);
	trace_reader_show_notes(reader);
	return !error && trace_reader_has_read_all(reader);
}

bool overview_printout_run(FILE *out, const struct options *options, bool is_trace,
			   const struct import_criteria *rules, const struct report_source *sources,
			   size_t count)
{
	g_autoptr(GString) text = g_string_new(NULL);
	struct json_writer json = json_begin_document(text, JSON_VERSION);
	struct trace_reader *traces = trace_reader_create(sources, count);
	struct launch_reader profiles = { rules, sources,      count,
					  out,   PAGE_DETAILS, .has_advice = true };
	struct overview overview;

	overview_init(&overview);
	json_open(&json, "reports", "[");

	bool has_read = is_trace ? read_traces(&overview, traces, options, &json)
				 : read_profiles(&overview, &profiles, &json);
	json_close(&json, "]");
	if (!is_trace)
		trace_totals_add_live(&overview, options, sources, count);
	overview_conclude(&overview);
	if (options->json) {
		overview_put_findings(&json, &overview);
		json_string(&json, "group_by", grouping_name(options->grouping));
		overview_put_rows(&json, "rows", &overview, options->grouping, false);
		json_close(&json, "}\n");
	} else if (output_format_of(options) == OUTPUT_CSV) {
		overview_append_csv(g_string_truncate(text, 0), &overview, options->grouping);
	} else {
		overview_append_text(g_string_truncate(text, 0), &overview, options->grouping);
	}
	json_drain(&json, out);
	overview_finish(&overview);
	trace_reader_destroy(traces);
	return has_read;
}
