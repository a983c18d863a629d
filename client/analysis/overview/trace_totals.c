#include "client/analysis/overview/trace_totals.h"

#include "client/analysis/overview/device_time.h"
#include "client/analysis/trace/event_filter.h"
#include "client/analysis/trace/sorter.h"
#include "client/analysis/trace/trace_order.h"
#include "client/format/terms.h"
#include "proto/protocol.h"

#define KIND(NAME) ACU__TRACE_KIND__TRACE_##NAME

/* A device's clock may be a little off, so its work is read this much later than the calls. */
#define CLOCK_SLACK_NS 50000
/* A launch loses its range if so many calls come between the making of it and its start. */
#define CALL_SLOTS (1 << 19)
#define OPEN_RANGES_MAX 1024

struct open_range {
	struct overview_row *row;
	uint64_t end_ns;
};

/* A call that was made within a range. */
struct call {
	const Acu__Process *process;
	uint64_t correlation;
	struct overview_row *range;
};

struct thread {
	const Acu__Process *process;
	/* 0 for the ranges that are started, not pushed. */
	uint32_t id;
	/* Of struct open_range, the outermost first. */
	GArray *ranges;
};

struct scan {
	struct overview *overview;
	struct event_filter filter;
	struct device_time *device_time;
	GHashTable *threads;
	struct call *calls;
	launch_lister *list;
	void *context;
};

static guint thread_hash(const void *data)
{
	const struct thread *thread = data;

	return g_direct_hash(thread->process) * 31 + thread->id;
}

static gboolean threads_equal(const void *first, const void *second)
{
	const struct thread *a = first, *b = second;

	return a->process == b->process && a->id == b->id;
}

static void thread_destroy(void *data)
{
	g_array_unref(((struct thread *)data)->ranges);
	g_free(data);
}

/* Forgets the ranges that have ended. NULL if the thread is in none. */
static struct overview_row *innermost(const struct scan *scan, const struct trace_event *event,
				      uint32_t id)
{
	const struct thread *thread = g_hash_table_lookup(
		scan->threads, &(struct thread){ event->site->process, .id = id });

	for (GArray *open = thread ? thread->ranges : NULL; open && open->len;
	     g_array_set_size(open, open->len - 1)) {
		const struct open_range *last =
			&g_array_index(open, struct open_range, open->len - 1);

		if (last->end_ns > event->start_ns)
			return last->row;
	}
	return NULL;
}

static void open_range(struct scan *scan, const struct trace_event *event)
{
	const Acu__TraceSite *site = event->site->record;
	struct thread key = { event->site->process, .id = site->thread };
	const struct overview_row *outer = innermost(scan, event, site->thread);
	const struct open_range range = { overview_find_range(scan->overview,
							      site->thread ? outer : NULL,
							      site->domain, site->name),
					  event->start_ns + event->duration_ns };
	struct thread *thread = g_hash_table_lookup(scan->threads, &key);

	if (!thread) {
		key.ranges = g_array_new(false, false, sizeof(range));
		g_hash_table_add(scan->threads, thread = g_memdup2(&key, sizeof(key)));
	}
	if (thread->ranges->len == OPEN_RANGES_MAX)
		g_array_remove_index(thread->ranges, 0);
	g_array_append_val(thread->ranges, range);
}

static struct call *find_slot(const struct scan *scan, const struct trace_event *event)
{
	return &scan->calls[(event->correlation + (uint64_t)event->site->process->pid * 104729) %
			    CALL_SLOTS];
}

static void note_call(struct scan *scan, const struct trace_event *event)
{
	struct overview_row *range = innermost(scan, event, event->site->record->thread);

	if (!range)
		range = innermost(scan, event, 0);
	if (range && event->correlation)
		*find_slot(scan, event) =
			(struct call){ event->site->process, event->correlation, range };
}

static void add_launch(struct scan *scan, const struct trace_event *event)
{
	const struct call *call = find_slot(scan, event);
	bool is_own =
		call->process == event->site->process && call->correlation == event->correlation;
	struct overview_row *range = is_own ? call->range : NULL;
	struct overview *overview = scan->overview;

	overview->whole_ns += (double)event->duration_ns;
	if (!event_filter_admits(&scan->filter, event->site))
		return;
	overview_add(
		overview,
		overview_find_kernel(overview, event->site->function, event->site->record->variant),
		range, event->site->caller,
		&(struct figures){ 1, 1, .time_ns = (double)event->duration_ns },
		scan->list && scan->list(scan->context, event, range));
}

static bool is_read_later(const struct trace_site *site)
{
	return trace_kind_is_device_work(site->record->kind) || site->record->kind == KIND(GAP);
}

static bool is_on_other_device(const struct scan *scan, const struct trace_site *site)
{
	return site->device && !launch_filter_has_device(scan->filter.rules, site->device->index);
}

static void gather(struct scan *scan, struct trace_reader *reader, struct trace_order *order)
{
	for (struct trace_batch batch; trace_reader_next(reader, &batch);) {
		size_t kept = 0;

		for (size_t i = 0; i < batch.event_count; i++) {
			struct trace_event event = batch.events[i];

			if (event.site->record->found_nothing ||
			    event.site->record->kind == KIND(OPERATOR) ||
			    is_on_other_device(scan, event.site))
				continue;
			device_time_expect(scan->device_time, &event);
			event.start_ns += is_read_later(event.site) ? CLOCK_SLACK_NS : 0;
			batch.events[kept++] = event;
		}
		batch.event_count = kept;
		trace_order_add(order, &batch);
	}
}

static void take_event(struct scan *scan, struct trace_event *event)
{
	const struct trace_site *site = event->site;

	event->start_ns -= is_read_later(site) ? CLOCK_SLACK_NS : 0;
	device_time_add(scan->device_time, event);
	if (site->device)
		scan->overview->is_nvidia |= terms_are_nvidia(site->device);
	if (site->function)
		add_launch(scan, event);
	else if (site->record->kind == KIND(RANGE))
		open_range(scan, event);
	else if (!site->device && site->record->kind != KIND(GAP))
		note_call(scan, event);
}

static void note_reports(struct overview *overview, const GPtrArray *reports)
{
	for (guint i = 0; i < reports->len; i++) {
		const struct trace_report *read = reports->pdata[i];
		const Acu__Settings *settings = read->report->session->settings;

		overview_note_report(overview, read->report, report_source_location(read->source));
		if (settings && !(settings->trace_kinds >> KIND(KERNEL) & 1))
			overview->time.absence = "kernels were not traced";
		overview->time.lacks_copies |=
			settings && !(settings->trace_kinds >> KIND(COPY) & 1);
	}
}

bool trace_totals_read(struct overview *overview, struct trace_reader *reader,
		       const struct options *options, launch_lister *list, void *context,
		       GError **error)
{
	g_autoptr(GHashTable) threads =
		g_hash_table_new_full(thread_hash, threads_equal, thread_destroy, NULL);
	struct scan scan = { overview, .device_time = device_time_create(&overview->time),
			     threads,  g_new0(struct call, CALL_SLOTS),
			     list,     context };
	struct trace_order *order = trace_order_create(SORTER_RUN_LENGTH, TRACE_ORDER_SITE_BYTES);

	overview->is_trace = true;
	event_filter_init(&scan.filter, options);
	gather(&scan, reader, order);
	note_reports(overview, reader->reports);
	for (struct trace_event event; trace_order_next(order, &event);)
		take_event(&scan, &event);
	bool is_read = trace_order_check(order, error);
	trace_order_destroy(order);
	device_time_destroy(scan.device_time);
	event_filter_finish(&scan.filter);
	g_free(scan.calls);
	return is_read;
}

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
}

void trace_totals_add_live(struct overview *overview, const struct options *options,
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
	overview->whole_ns = traced.whole_ns;
	if (overview->is_live && overview->total.launch_count >= LIVE_LAUNCHES_MAX)
		take_traced_totals(overview, &traced);
	overview_finish(&traced);
	trace_reader_destroy(reader);
}
