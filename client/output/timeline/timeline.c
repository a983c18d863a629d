#include "client/output/timeline/timeline.h"

#include <math.h>

#include "client/analysis/trace/trace_order.h"
#include "client/base/notice.h"
#include "client/output/timeline/counters.h"
#include "client/output/timeline/slices.h"
#include "proto/support/clock.h"

/* Of the layout of otherData. */
#define TIMELINE_VERSION 1

struct timeline {
	struct canvas canvas;
	struct trace_reader *reader;
	struct trace_order *order;
	uint64_t earliest_ns;
	/* What viewers show as metadata. It follows the events. */
	struct json_writer about;
	bool has_failed;
};

static void read_events(struct timeline *timeline)
{
	for (struct trace_batch batch; trace_reader_next(timeline->reader, &batch);) {
		for (size_t i = 0; i < batch.event_count; i++) {
			slices_expect(&timeline->canvas, &batch.events[i]);
			timeline->earliest_ns =
				MIN(timeline->earliest_ns, batch.events[i].start_ns);
		}
		trace_order_add(timeline->order, &batch);
	}
}

/* Gauges are read from before the first event on. */
static uint64_t find_origin(const struct timeline *timeline)
{
	const GPtrArray *reports = timeline->reader->reports;
	uint64_t origin_us = timeline->earliest_ns / NS_PER_US;

	for (guint i = 0; i < reports->len; i++) {
		const struct trace_report *read = reports->pdata[i];
		uint64_t started_us = read->report->session->started_unix_us;

		if (started_us)
			origin_us = MIN(origin_us, started_us);
	}
	return origin_us * NS_PER_US;
}

static void end_overlap(struct json_writer *json, struct group *group)
{
	if (!group->overlap.has_work)
		return;
	overlap_end(&group->overlap);
	json_open(json, NULL, "{");
	json_string(json, "host", report_host(group->origin->report, group->process));
	json_count(json, "pid", group->process->pid);
	json_number(json, "rank",
		    group->process->rank ? (double)group->process->rank->number : NAN);
	json_job(json, group->process->job);
	json_count(json, "device", group->device->index);
	overlap_append_totals(&group->overlap, json);
	json_close(json, "}");
}

static void write_slices(struct timeline *timeline)
{
	struct canvas *canvas = &timeline->canvas;
	const GPtrArray *devices = canvas->groups.devices;
	g_autoptr(GError) error = NULL;
	struct trace_event event;

	canvas->lanes = lanes_create(&canvas->writer);
	canvas->arrow_ends = sorter_create(SORTER_RUN_LENGTH);
	groups_announce(&canvas->groups, &canvas->writer);
	for (guint i = 0; i < devices->len; i++) {
		struct group *device = devices->pdata[i];

		overlap_begin(&device->overlap, &canvas->writer, device->pid);
	}
	while (!ferror(canvas->writer.out) && trace_order_next(timeline->order, &event))
		slices_draw(canvas, &event);
	json_open(&timeline->about, "overlap", "[");
	for (guint i = 0; i < devices->len; i++) {
		struct group *device = devices->pdata[i];

		end_overlap(&timeline->about, device);
		iterations_end(&device->iterations, &canvas->writer, device->pid);
	}
	json_close(&timeline->about, "]");
	slices_draw_arrows(canvas->arrow_ends, canvas->lanes, &canvas->writer);
	if (!trace_order_check(timeline->order, &error) ||
	    !sorter_check(canvas->arrow_ends, &error)) {
		notice(NOTICE_ERROR, "The timeline is incomplete. %s", error->message);
		timeline->has_failed = true;
	}
	sorter_destroy(canvas->arrow_ends);
	lanes_destroy(canvas->lanes);
}

static void write_report(struct timeline *timeline, const struct trace_report *read)
{
	const Acu__Session *session = read->report->session;
	g_autofree char *why_partial = report_why_partial(read->report);
	struct json_writer *json = &timeline->about;
	g_autoptr(GError) why = NULL;

	json_open(json, NULL, "{");
	json_string(json, "host", session->host);
	json_strings(json, "command", session->command, session->n_command);
	json_string(json, "partial", why_partial);
	json_open(json, "dropped", "{");
	json_count(json, "kernels", read->dropped.kernels);
	json_count(json, "others", read->dropped.others);
	json_count(json, "unknown", read->dropped.unknown);
	json_close(json, "}");
	json_open(json, "gauges", "[");
	if (!counters_write(&timeline->canvas.writer, json, read, &why)) {
		notice(NOTICE_ERROR, "Cannot read the gauges of %s: %s.",
		       read->source->name ? read->source->name : "the report", why->message);
		timeline->has_failed = true;
	}
	json_close(json, "]");
	json_close(json, "}");
}

static void write_file(struct timeline *timeline, FILE *out)
{
	const GPtrArray *reports = timeline->reader->reports;
	struct event_writer *writer = &timeline->canvas.writer;
	struct json_writer *json = &timeline->about;
	g_autoptr(GString) events = g_string_new(NULL);
	g_autoptr(GString) about = g_string_new(NULL);

	fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[", out);
	*writer = (struct event_writer){ out,
					 { events, .is_first = true },
					 .origin_ns = find_origin(timeline) };
	*json = (struct json_writer){ about, .is_first = true };
	json_count(json, "version", TIMELINE_VERSION);
	json_count(json, "origin_unix_us", writer->origin_ns / NS_PER_US);
	write_slices(timeline);
	json_open(json, "reports", "[");
	for (guint i = 0; i < reports->len; i++)
		write_report(timeline, reports->pdata[i]);
	json_close(json, "]");
	fprintf(out, "%s\n],\"otherData\":{%s}}\n", events->str, about->str);
}

bool timeline_write(struct streams *streams, const struct report_source *sources, size_t count,
		    bool is_second_reading)
{
	struct timeline timeline = {
		.reader = trace_reader_create(sources, count),
		.order = trace_order_create(SORTER_RUN_LENGTH, TRACE_ORDER_SITE_BYTES),
		.earliest_ns = INT64_MAX,
	};

	groups_init(&timeline.canvas.groups);

	event_filter_init(&timeline.canvas.filter, streams->options);
	notice_mute(is_second_reading);
	read_events(&timeline);
	trace_reader_show_notes(timeline.reader);
	notice_mute(false);
	if (timeline.reader->reports->len)
		write_file(&timeline, streams_begin_file(streams, STREAM_TIMELINE));

	bool is_whole = !timeline.has_failed && trace_reader_has_read_all(timeline.reader);
	event_filter_finish(&timeline.canvas.filter);
	groups_finish(&timeline.canvas.groups);
	trace_order_destroy(timeline.order);
	trace_reader_destroy(timeline.reader);
	return is_whole;
}
