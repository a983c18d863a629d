#include <inttypes.h>

#include "client/analysis/trace/sorter.h"
#include "client/analysis/trace/trace_order.h"
#include "client/cli/trace_kinds.h"
#include "client/output/trace/trace_page.h"
#include "client/report/caller.h"
#include "proto/support/clock.h"

/* JSON has the kind, the name and the domain earlier than the others do. */
static const struct column columns[] = {
	{ .text_heading = "Start (us)", 14 },
	{ "Start (ns)", .json_key = "start_ns" },
	{ "Duration (ns)", "duration_ns", "Duration", 10, .format_text = format_time },
	{ "ID", "id", "ID", .text_width = 9 },
	{ "Process ID", "pid", "Process", .text_width = 7 },
	{ "Host Name", .json_key = "host" },
	{ .json_key = "kind" },
	{ .json_key = "name" },
	{ "Rank", .json_key = "rank" },
	{ "Thread", "thread", "Thread", .text_width = 7 },
	{ .json_key = "domain" },
	{ "Device", "device", "Device", .text_width = 6 },
	{ "Context", .json_key = "context" },
	{ "Stream", "stream", "Stream", .text_width = 6 },
	{ "Kind", .text_heading = "Kind", -7 },
	{ .csv_heading = "Domain" },
	{ .csv_heading = "Name" },
	{ "Grid Size", .json_key = "grid" },
	{ "Block Size", .json_key = "block" },
	{ "Bytes", .json_key = "bytes" },
	{ .csv_heading = "Remark" },
	{ .json_key = "in_graph" },
	{ .json_key = "found_nothing" },
	{ .json_key = "operator" },
	{ .json_key = "shapes" },
	{ .json_key = "module" },
	{ .json_key = "line" },
	{ .text_heading = "Name" },
};

static const char *remark_on(const Acu__TraceSite *record)
{
	if (record->found_nothing)
		return "found nothing";
	return record->is_in_graph ? "in a graph" : "";
}

static char *format_start(uint64_t start_ns, char text[FORMATTED_BYTES])
{
	snprintf(text, FORMATTED_BYTES, "%" PRIu64 ".%03" PRIu64, start_ns / NS_PER_US,
		 start_ns % NS_PER_US);
	return text;
}

static const char *describe(struct trace_page *page, const struct trace_event *event)
{
	const Acu__TraceSite *record = event->site->record;
	GString *text = trace_page_describe(page, record->domain, event->site->name);
	char grid[FORMATTED_BYTES], block[FORMATTED_BYTES];

	if (event->site->function)
		g_string_append_printf(text, " %sx%s",
				       format_shape(record->grid, record->n_grid, grid),
				       format_shape(record->block, record->n_block, block));
	if (event->byte_count)
		g_string_append_printf(text, ", %" PRIu64 " bytes", event->byte_count);
	if (*remark_on(record))
		g_string_append(g_string_append(text, ", "), remark_on(record));

	g_autofree char *caller = caller_describe(event->site->caller);
	if (caller)
		g_string_append(g_string_append(text, "; by "), caller);
	return text->str;
}

static void print_event(struct trace_page *page, struct table *table,
			const struct trace_event *event)
{
	const struct trace_site *site = event->site;
	const Acu__TraceSite *record = site->record;
	bool is_text = page->format == OUTPUT_TEXT;
	const Acu__Caller *caller = page->format == OUTPUT_JSON ? site->caller : NULL;
	g_autofree char *operator_name = caller_operator(caller);
	g_autofree char *line = caller_line(caller, true);
	bool has_id = event->correlation && record->kind != ACU__TRACE_KIND__TRACE_OPERATOR;
	bool is_migration = trace_site_is_migration(record);
	char start[FORMATTED_BYTES];
	const struct cell cells[COUNT_OF(columns)] = {
		TEXT_IF(is_text, format_start(event->start_ns, start)),
		COUNT_CELL(event->start_ns),
		COUNT_CELL(event->duration_ns),
		{ has_id ? CELL_COUNT : CELL_UNKNOWN, .count = event->correlation },
		COUNT_CELL(site->process->pid),
		TEXT_CELL(report_host(site->origin->report, site->process)),
		TEXT_CELL(trace_kind_name(record->kind)),
		TEXT_CELL(site->name),
		COUNT_IF(site->process->rank, site->process->rank->number),
		COUNT_IF(record->thread, record->thread),
		TEXT_IF(record->kind == ACU__TRACE_KIND__TRACE_RANGE, record->domain),
		COUNT_IF(site->device, site->device->index),
		COUNT_IF(site->device && !is_migration &&
				 (record->context || !trace_kind_is_of_memory(record->kind)),
			 record->context),
		COUNT_IF(trace_kind_is_device_work(record->kind) && !is_migration, record->stream),
		TEXT_CELL(trace_kind_name(record->kind)),
		TEXT_CELL(record->domain),
		TEXT_CELL(site->name),
		CELL_IF(site->function, CELL_SHAPE, record->n_grid, .extents = record->grid),
		CELL_IF(site->function, CELL_SHAPE, record->n_block, .extents = record->block),
		trace_bytes_cell(record->kind, event->byte_count, event->byte_count),
		TEXT_CELL(remark_on(record)),
		CELL_IF(record->is_in_graph, CELL_FLAG, .count = true),
		CELL_IF(record->found_nothing, CELL_FLAG, .count = true),
		TEXT_IF(operator_name, operator_name),
		TEXT_IF(caller && *caller->shapes, caller->shapes),
		TEXT_IF(caller && *caller->module, caller->module),
		TEXT_IF(line, line),
		TEXT_IF(is_text, describe(page, event)),
	};

	trace_page_add_row(page, table, cells, trace_category_of(record->kind), event->duration_ns);
}

/* Returns the start of the first event, shown or not, so that filters move no time. */
static uint64_t gather(struct trace_page *page, struct trace_order *order)
{
	uint64_t origin_ns = UINT64_MAX;

	for (struct trace_batch batch; trace_reader_next(page->reader, &batch);) {
		size_t shown = 0;

		for (size_t i = 0; i < batch.event_count; i++) {
			const struct trace_event *event = &batch.events[i];
			enum trace_category category = trace_category_of(event->site->record->kind);

			origin_ns = MIN(origin_ns, event->start_ns);
			if (!trace_page_admits(page, event))
				continue;
			batch.events[shown++] = *event;
			if (category != TRACE_CATEGORY_NONE)
				highlight_add(&page->highlight[category], event->duration_ns);
		}
		batch.event_count = shown;
		trace_order_add(order, &batch);
	}
	trace_page_conclude_highlight(page);
	return origin_ns;
}

static void print_events(struct trace_page *page, struct trace_order *order, uint64_t origin_ns)
{
	struct table table = TABLE(page->format, &page->json, columns);
	struct trace_event event;

	if (page->format == OUTPUT_JSON) {
		json_count_if(&page->json, "origin_unix_ns", origin_ns != UINT64_MAX, origin_ns);
		json_open(&page->json, "events", "[");
	}
	table_begin(&table);
	while (trace_page_drain(page) && trace_order_next(order, &event)) {
		event.start_ns -= origin_ns;
		print_event(page, &table, &event);
	}
	if (page->format == OUTPUT_JSON)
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
