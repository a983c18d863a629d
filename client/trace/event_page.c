#include <inttypes.h>

#include "client/pages/format.h"
#include "client/trace/kinds.h"
#include "client/trace/order.h"
#include "client/trace/page.h"
#include "client/trace/sorter.h"
#include "proto/support/clock.h"

#define LINE_BYTES 256
#define TEXT_COLUMNS "%s%14s  %10s  %9s  %7u  %7s  %6s  %6s  %-7s  "
#define TEXT_HEADINGS \
	"    Start (us)    Duration         ID  Process   Thread  Device  Stream  Kind     Name\n"
#define CSV_HEADINGS                                                                    \
	"\"Start (ns)\",\"Duration (ns)\",\"ID\",\"Process ID\",\"Host "                \
	"Name\",\"Rank\",\"Thread\","                                                   \
	"\"Device\",\"Context\",\"Stream\",\"Kind\",\"Domain\",\"Name\",\"Grid Size\"," \
	"\"Block Size\",\"Bytes\",\"Remark\"\n"

static bool is_on_stream(const struct trace_site *site)
{
	return trace_kind_is_device_work(site->record->kind);
}

static const char *remark_on(const Acu__TraceSite *record)
{
	if (record->found_nothing)
		return "found nothing";
	return record->is_in_graph ? "in a graph" : "";
}

static char *format_if(bool is_present, uint64_t count, char text[FORMATTED_BYTES])
{
	return is_present ? format_count(count, text) : "";
}

static void print_text(struct trace_page *page, const struct trace_event *event)
{
	const struct trace_site *site = event->site;
	const Acu__TraceSite *record = site->record;
	const char *colour =
		trace_page_colour(page, trace_side_of(record->kind), event->duration_ns);
	char line[LINE_BYTES], start[TIME_BYTES], duration[TIME_BYTES], cells[4][FORMATTED_BYTES];

	snprintf(start, sizeof(start), "%" PRIu64 ".%03" PRIu64, event->start_ns / NS_PER_US,
		 event->start_ns % NS_PER_US);
	g_snprintf(line, sizeof(line), TEXT_COLUMNS, colour, start,
		   format_time((double)event->duration_ns, duration),
		   format_if(event->correlation, event->correlation, cells[0]), site->process->pid,
		   format_if(record->thread, record->thread, cells[1]),
		   site->device ? format_count(site->device->index, cells[2]) : "",
		   format_if(is_on_stream(site), record->stream, cells[3]),
		   trace_kind_name(record->kind));
	g_string_append(page->text, line);
	trace_page_append_name(page, record->domain, site->name);
	if (site->function)
		g_string_append_printf(page->text, " %sx%s",
				       format_shape(record->grid, record->n_grid, cells[0]),
				       format_shape(record->block, record->n_block, cells[1]));
	if (event->byte_count)
		g_string_append_printf(page->text, ", %" PRIu64 " bytes", event->byte_count);
	if (*remark_on(record))
		g_string_append(g_string_append(page->text, ", "), remark_on(record));
	g_string_append(page->text, *colour ? COLOUR_END "\n" : "\n");
}

static void print_csv(struct trace_page *page, const struct trace_event *event)
{
	const struct trace_site *site = event->site;
	const Acu__TraceSite *record = site->record;
	const Acu__Rank *rank = site->process->rank;
	char shape[FORMATTED_BYTES];

	trace_page_csv_count(page, true, event->start_ns);
	trace_page_csv_count(page, true, event->duration_ns);
	trace_page_csv_count(page, event->correlation, event->correlation);
	trace_page_csv_count(page, true, site->process->pid);
	trace_page_csv_text(page, trace_site_host(site));
	trace_page_csv_count(page, rank, rank ? rank->number : 0);
	trace_page_csv_count(page, record->thread, record->thread);
	trace_page_csv_count(page, site->device, site->device ? site->device->index : 0);
	trace_page_csv_count(page, site->device, record->context);
	trace_page_csv_count(page, is_on_stream(site), record->stream);
	trace_page_csv_text(page, trace_kind_name(record->kind));
	trace_page_csv_text(page, record->domain);
	trace_page_csv_text(page, site->name);
	trace_page_csv_text(page, site->function ? format_shape(record->grid, record->n_grid, shape)
						 : "");
	trace_page_csv_text(
		page, site->function ? format_shape(record->block, record->n_block, shape) : "");
	trace_page_csv_count(page, event->byte_count, event->byte_count);
	trace_page_csv_text(page, remark_on(record));
	g_string_append_c(page->text, '\n');
}

static void put_json_details(struct trace_page *page, const struct trace_event *event)
{
	const struct trace_site *site = event->site;
	const Acu__TraceSite *record = site->record;
	struct json_writer *json = &page->json;

	if (site->process->rank)
		json_count(json, "rank", site->process->rank->number);
	if (record->thread)
		json_count(json, "thread", record->thread);
	if (record->kind == ACU__TRACE_KIND__TRACE_RANGE)
		json_string(json, "domain", record->domain);
	if (site->device) {
		json_count(json, "device", site->device->index);
		json_count(json, "context", record->context);
	}
	if (is_on_stream(site))
		json_count(json, "stream", record->stream);
	if (site->function) {
		json_shape(json, "grid", record->grid, record->n_grid);
		json_shape(json, "block", record->block, record->n_block);
	}
	if (trace_kind_moves_bytes(record->kind))
		trace_page_json_count(page, "bytes", event->byte_count, event->byte_count);
	if (record->is_in_graph)
		json_literal(json, "in_graph", "true");
	if (record->found_nothing)
		json_literal(json, "found_nothing", "true");
}

static void print_json(struct trace_page *page, const struct trace_event *event)
{
	struct json_writer *json = &page->json;

	json_open(json, NULL, "\n{");
	json_count(json, "start_ns", event->start_ns);
	json_count(json, "duration_ns", event->duration_ns);
	trace_page_json_count(page, "id", event->correlation, event->correlation);
	json_count(json, "pid", event->site->process->pid);
	json_string(json, "host", trace_site_host(event->site));
	json_string(json, "kind", trace_kind_name(event->site->record->kind));
	json_string(json, "name", event->site->name);
	put_json_details(page, event);
	json_close(json, "}");
}

/* Returns the start of the first event, shown or not, so that filters move no time. */
static uint64_t gather(struct trace_page *page, struct trace_order *order)
{
	g_autoptr(GArray) shown = g_array_new(false, false, sizeof(struct trace_event));
	uint64_t origin_ns = UINT64_MAX;

	for (struct trace_batch batch; trace_reader_next(page->reader, &batch);) {
		g_array_set_size(shown, 0);
		for (size_t i = 0; i < batch.event_count; i++) {
			const struct trace_event *event = &batch.events[i];
			enum trace_side side = trace_side_of(event->site->record->kind);

			origin_ns = MIN(origin_ns, event->start_ns);
			if (!trace_page_admits(page, event))
				continue;
			g_array_append_vals(shown, event, 1);
			if (side != TRACE_SIDE_NONE)
				slowness_add(&page->slowness[side], event->duration_ns);
		}
		batch.events = (struct trace_event *)shown->data;
		batch.event_count = shown->len;
		trace_order_add(order, &batch);
	}
	trace_page_conclude_slowness(page);
	return origin_ns;
}

static void print_events(struct trace_page *page, struct trace_order *order, uint64_t origin_ns)
{
	static void (*const printers[])(struct trace_page *, const struct trace_event *) = {
		[TRACE_FORMAT_TEXT] = print_text,
		[TRACE_FORMAT_CSV] = print_csv,
		[TRACE_FORMAT_JSON] = print_json,
	};
	bool is_json = page->format == TRACE_FORMAT_JSON;
	struct trace_event event;

	if (is_json) {
		trace_page_json_count(page, "origin_unix_ns", origin_ns != UINT64_MAX, origin_ns);
		json_open(&page->json, "events", "[");
	} else {
		g_string_append(page->text,
				page->format == TRACE_FORMAT_CSV ? CSV_HEADINGS : TEXT_HEADINGS);
	}
	while (trace_page_drain(page) && trace_order_next(order, &event)) {
		event.start_ns -= origin_ns;
		printers[page->format](page, &event);
	}
	if (is_json)
		json_close(&page->json, "]");
}

bool event_page_print(struct trace_page *page, GError **error)
{
	struct trace_order *order = trace_order_create(SORTER_RUN_LENGTH, TRACE_ORDER_SITE_BYTES);
	uint64_t origin_ns = gather(page, order);

	if (trace_page_is_due(page))
		print_events(page, order, origin_ns);

	bool is_whole = trace_order_check(order, error);
	trace_order_destroy(order);
	return is_whole;
}
