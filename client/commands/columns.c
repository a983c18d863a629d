/*
 * A saved report by columns, for Python's data frames. A line of JSON describes them, and each
 * follows as doubles in this machine's format. A column with `texts` holds places in that list,
 * and NaN stands for no value.
 */
#include "client/commands/commands.h"

#include <math.h>

#include "client/analysis/profile/launch_reader.h"
#include "client/analysis/trace/event_filter.h"
#include "client/cli/trace_kinds.h"
#include "client/format/format.h"
#include "client/format/json_writer.h"

#define JSON_VERSION 1

struct frame_column {
	char *name;
	/* NULL unless it is a metric's. */
	char *unit;
	GArray *values;
	/* Its texts, or else the reasons for its absent values, and their places plus 1. */
	GPtrArray *texts;
	GHashTable *places;
	bool is_text;
};

struct frame {
	GPtrArray *columns;
	GHashTable *by_name;
	guint row_count;
	/* Reading may stop here. */
	guint wanted_rows;
	/* Nearly every row has the columns of the last, in the same order. */
	guint next;
};

static void column_destroy(void *data)
{
	struct frame_column *column = data;

	g_hash_table_unref(column->places);
	g_ptr_array_unref(column->texts);
	g_array_unref(column->values);
	g_free(column->unit);
	g_free(column->name);
	g_free(column);
}

static struct frame_column *find_column(struct frame *frame, const char *name)
{
	struct frame_column **columns = (struct frame_column **)frame->columns->pdata;

	if (frame->next < frame->columns->len && g_str_equal(columns[frame->next]->name, name))
		return columns[frame->next++];

	guint place = GPOINTER_TO_UINT(g_hash_table_lookup(frame->by_name, name));
	if (place)
		return columns[(frame->next = place) - 1];

	struct frame_column *column = g_new(struct frame_column, 1);
	*column = (struct frame_column){ g_strdup(name), NULL,
					 g_array_new(false, false, sizeof(double)),
					 g_ptr_array_new_with_free_func(g_free),
					 .places = g_hash_table_new(g_str_hash, g_str_equal) };
	g_ptr_array_add(frame->columns, column);
	frame->next = frame->columns->len;
	g_hash_table_insert(frame->by_name, column->name, GUINT_TO_POINTER(frame->next));
	return column;
}

static guint place_of(struct frame_column *column, const char *text)
{
	guint place = GPOINTER_TO_UINT(g_hash_table_lookup(column->places, text));

	if (!place) {
		g_ptr_array_add(column->texts, g_strdup(text));
		place = column->texts->len;
		g_hash_table_insert(column->places, column->texts->pdata[place - 1],
				    GUINT_TO_POINTER(place));
	}
	return place - 1;
}

static void fill_to(struct frame_column *column, guint length)
{
	while (column->values->len < length)
		g_array_append_val(column->values, (double){ NAN });
}

static void put(struct frame *frame, struct frame_column *column, double value)
{
	fill_to(column, frame->row_count);
	if (column->values->len == frame->row_count)
		g_array_append_val(column->values, value);
}

static void put_number(struct frame *frame, const char *name, double value)
{
	put(frame, find_column(frame, name), value);
}

static void put_text(struct frame *frame, const char *name, const char *text)
{
	struct frame_column *column = find_column(frame, name);

	column->is_text = true;
	put(frame, column, text ? (double)place_of(column, text) : NAN);
}

static void put_metric(struct frame *frame, const struct metric_value *value)
{
	struct frame_column *column = find_column(frame, value->name);

	if (!column->unit)
		column->unit = g_strdup(value->unit);
	if (value->absence)
		place_of(column, value->absence);
	put(frame, column, value->absence ? NAN : value->value);
}

static void put_shape(struct frame *frame, const char *name, const uint64_t *extents, size_t count)
{
	char text[FORMATTED_BYTES];

	put_text(frame, name, count == 3 ? format_shape(extents, count, text) : NULL);
}

static void put_process(struct frame *frame, const struct report *report,
			const Acu__Process *process)
{
	put_number(frame, "pid", process->pid);
	put_text(frame, "host", report_host(report, process));
	put_number(frame, "rank", process->rank ? (double)process->rank->number : NAN);
}

static void add_launch(struct frame *frame, const struct launch_reader *reader)
{
	const struct kernel_view *view = &reader->view;
	const Acu__Kernel *kernel = view->kernel;
	const GArray *rows = g_array_index(reader->groups, struct page_group, 0).rows;
	const struct metric_value time = launch_time(view);

	put_number(frame, "id", (double)kernel->id);
	put_text(frame, "name", view->function->name);
	put_text(frame, "demangled", view->function->demangled);
	put_shape(frame, "grid", kernel->grid, kernel->n_grid);
	put_shape(frame, "block", kernel->block, kernel->n_block);
	put_process(frame, view->report, view->process);
	put_number(frame, "device", view->device->record->index);
	put_number(frame, "context", (double)kernel->context);
	put_number(frame, "stream", (double)kernel->stream);
	put_text(frame, "unit", format_unit(kernel->unit));
	put_number(frame, "source_launches", MAX(kernel->source_launches, 1));
	put_number(frame, "duration_ns", time.absence ? NAN : time.value);
	for (guint i = 0; i < rows->len; i++) {
		const struct metric_value *value = &g_array_index(rows, struct page_row, i).value;

		if (value->text)
			put_text(frame, value->name, value->text);
		else
			put_metric(frame, value);
	}
	frame->row_count++;
	frame->next = 0;
}

static void add_event(struct frame *frame, const struct trace_event *event, int64_t start_ns)
{
	const struct trace_site *site = event->site;
	const Acu__TraceSite *record = site->record;
	bool is_work = trace_kind_is_device_work(record->kind);

	put_number(frame, "start_ns", (double)start_ns);
	put_number(frame, "duration_ns", (double)event->duration_ns);
	put_number(frame, "id", event->correlation ? (double)event->correlation : NAN);
	put_text(frame, "kind", trace_kind_name(record->kind));
	put_text(frame, "name", site->name);
	put_shape(frame, "grid", record->grid, record->n_grid);
	put_shape(frame, "block", record->block, record->n_block);
	put_number(frame, "bytes", event->byte_count ? (double)event->byte_count : NAN);
	put_process(frame, site->origin->report, site->process);
	put_number(frame, "thread", record->thread ? (double)record->thread : NAN);
	put_number(frame, "device", site->device ? (double)site->device->index : NAN);
	put_number(frame, "stream", is_work ? (double)record->stream : NAN);
	frame->row_count++;
	frame->next = 0;
}

static bool read_profile(struct frame *frame, const struct import_criteria *rules,
			 const GArray *sources)
{
	struct launch_reader reader = { rules, (struct report_source *)sources->data, sources->len,
					stdout, .page = PAGE_RAW };

	while (launch_reader_next_report(&reader))
		while (frame->row_count < frame->wanted_rows && launch_reader_next(&reader))
			add_launch(frame, &reader);
	return !reader.has_failed;
}

/* Starts count from the first event, shown or not. A double cannot hold those since 1970. */
static bool read_trace(struct frame *frame, const struct options *options, const GArray *sources)
{
	struct trace_reader *reader =
		trace_reader_create((struct report_source *)sources->data, sources->len);
	struct event_filter filter;
	int64_t base_ns = -1, earliest_ns = 0;

	event_filter_init(&filter, options);
	for (struct trace_batch batch;
	     frame->row_count < frame->wanted_rows && trace_reader_next(reader, &batch);) {
		for (size_t i = 0; i < batch.event_count; i++) {
			const struct trace_event *event = &batch.events[i];

			base_ns = base_ns < 0 ? (int64_t)event->start_ns : base_ns;
			earliest_ns = MIN(earliest_ns, (int64_t)event->start_ns - base_ns);
			if (event_filter_admits(&filter, event->site))
				add_event(frame, event, (int64_t)event->start_ns - base_ns);
		}
	}
	for (guint i = 0; i < frame->row_count; i++)
		g_array_index(find_column(frame, "start_ns")->values, double, i) -=
			(double)earliest_ns;

	bool has_read = frame->row_count >= frame->wanted_rows || trace_reader_has_read_all(reader);
	event_filter_finish(&filter);
	trace_reader_destroy(reader);
	return has_read;
}

static void write_frame(const struct frame *frame)
{
	g_autoptr(GString) text = g_string_new(NULL);
	struct json_writer json = json_begin_document(text, JSON_VERSION);

	json_count(&json, "rows", frame->row_count);
	json_open(&json, "columns", "[");
	for (guint i = 0; i < frame->columns->len; i++) {
		const struct frame_column *column = frame->columns->pdata[i];

		json_open(&json, NULL, "{");
		json_string(&json, "name", column->name);
		json_string(&json, "unit", column->unit);
		json_strings(&json, column->is_text ? "texts" : "absent",
			     (char *const *)column->texts->pdata, column->texts->len);
		json_close(&json, "}");
	}
	json_close(&json, "]}\n");
	json_drain(&json, stdout);
	for (guint i = 0; i < frame->columns->len; i++) {
		struct frame_column *column = frame->columns->pdata[i];

		fill_to(column, frame->row_count);
		fwrite(column->values->data, sizeof(double), frame->row_count, stdout);
	}
}

int columns_run(struct streams *streams, const struct import_criteria *rules, unsigned wanted_rows)
{
	g_autoptr(GArray) sources = report_sources_find(streams->options->imports);
	g_autoptr(GPtrArray) columns = g_ptr_array_new_with_free_func(column_destroy);
	g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
	struct frame frame = { columns, by_name, .wanted_rows = wanted_rows };

	if (sources->len != streams->options->imports->len ||
	    !(report_kind_of((struct report_source *)sources->data) == REPORT_KIND_TRACE
		      ? read_trace(&frame, streams->options, sources)
		      : read_profile(&frame, rules, sources)))
		return EXIT_FAILURE;
	streams_begin(streams);
	write_frame(&frame);
	return EXIT_SUCCESS;
}
