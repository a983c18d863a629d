/* A trace's summary page: a total for each name, and each table's busy time. */
#include <inttypes.h>
#include <limits.h>
#include <math.h>

#include "client/analysis/trace/busy_time.h"
#include "client/analysis/trace/duration_totals.h"
#include "client/cli/trace_kinds.h"
#include "client/output/trace/trace_page.h"
#include "proto/text/printable.h"

/* Of each table, without --raw. CSV and JSON have them all. */
#define TEXT_ROWS_MAX 100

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

/* What one batch has of a site. */
struct site_total {
	struct trace_table *table;
	struct durations durations;
};

static struct trace_table *add_table(struct trace_summary *summary, struct trace_table table)
{
	struct trace_table *copy = g_memdup2(&table, sizeof(table));

	copy->number = summary->tables->len;
	g_ptr_array_add(summary->tables, copy);
	return copy;
}

static struct trace_table *find_device(struct trace_summary *summary, const struct trace_site *site)
{
	const Acu__Device *device = site->device;
	struct trace_table *table = g_hash_table_lookup(summary->by_record, device);

	if (table)
		return table;

	const char *host = report_host(site->origin->report, site->process);
	g_autofree char *identity =
		g_strdup_printf("%u %s %s %s", device->index, host, device->uuid, device->name);
	table = g_hash_table_lookup(summary->by_identity, identity);
	if (!table) {
		table = add_table(summary, (struct trace_table){ TRACE_CATEGORY_DEVICE, device,
								 .host = host });
		g_hash_table_insert(summary->by_identity, g_steal_pointer(&identity), table);
	}
	g_hash_table_insert(summary->by_record, (void *)device, table);
	return table;
}

static struct trace_table *find_table(struct trace_summary *summary, const struct trace_site *site)
{
	enum trace_category category = trace_category_of(site->record->kind);

	if (category == TRACE_CATEGORY_NONE ||
	    event_filter_hides_polling(&summary->page->filter, site))
		return NULL;
	return category == TRACE_CATEGORY_DEVICE ? find_device(summary, site)
						 : summary->tables->pdata[category];
}

/* The key is the kind, then the domain and the name, each with its NUL. */
static void add_site_total(struct trace_summary *summary, const struct trace_site *site,
			   const struct site_total *sum, GString *key)
{
	g_string_append_c(g_string_truncate(key, 0), (char)site->record->kind);
	g_string_append_c(g_string_append(key, site->record->domain), '\0');
	g_string_append(key, site->name);
	duration_totals_add(summary->totals, sum->table->number, key->str, key->len + 1,
			    &sum->durations);
}

static void add_batch(struct trace_summary *summary, const struct trace_batch *batch)
{
	struct site_total *sums = g_new0(struct site_total, batch->site_count);
	g_autoptr(GString) key = g_string_new(NULL);

	for (size_t i = 0; i < batch->event_count; i++) {
		const struct trace_event *event = &batch->events[i];
		struct site_total *sum = &sums[event->site - batch->sites];

		if (!sum->table)
			sum->table = find_table(summary, event->site);

		struct trace_table *table = sum->table;
		busy_time_add(summary->busy_time, event,
			      table && table->category != TRACE_CATEGORY_RANGES ? table->number
										: RESOURCE_NONE);
		if (table)
			table->event_count++;
		if (trace_page_admits(summary->page, event) && table)
			durations_add(&sum->durations, event->duration_ns, event->byte_count);
	}
	for (size_t i = 0; i < batch->site_count; i++)
		if (sums[i].durations.count)
			add_site_total(summary, &batch->sites[i], &sums[i], key);
	g_free(sums);
}

static void count_row(const struct total *total, void *owner)
{
	struct trace_summary *summary = owner;
	struct trace_table *table = summary->tables->pdata[total->group];

	table->row_count++;
	highlight_add(&summary->page->highlight[table->category], total->durations.total_ns);
}

static const struct column columns[] = {
	{ .csv_heading = "Table" },
	{ .csv_heading = "Host Name" },
	{ .csv_heading = "Device" },
	{ "Kind", .json_key = "kind" },
	{ "Domain", .json_key = "domain" },
	{ "Name", .json_key = "name" },
	{ "Share (%)", "share_pct", "Share", 8, .format_text = format_share },
	{ "Total (ns)", "total_ns", "Total", 10, .format_text = format_time },
	{ "Calls", "calls", "Calls", .text_width = 9 },
	{ "Mean (ns)", "mean_ns", "Mean", 10, .format_text = format_time },
	{ "Deviation (ns)", "deviation_ns", "Deviation", 10, .format_text = format_time },
	{ "Minimum (ns)", "minimum_ns", "Minimum", 10, .format_text = format_time },
	{ "Maximum (ns)", "maximum_ns", "Maximum", 10, .format_text = format_time },
	{ "Bytes", .json_key = "bytes" },
	{ .text_heading = "Kind", -7 },
	{ .text_heading = "Name" },
};

static const char *const category_names[] = { [TRACE_CATEGORY_HOST] = "host",
					      [TRACE_CATEGORY_RANGES] = "ranges",
					      [TRACE_CATEGORY_DEVICE] = "device" };

static uint64_t wall_ns(const struct trace_summary *summary)
{
	return busy_time_wall_ns(summary->busy_time);
}

static uint64_t busy_ns(const struct trace_summary *summary, const struct trace_table *table)
{
	return busy_time_busy_ns(summary->busy_time, table->number);
}

static double share_of(const struct trace_summary *summary, uint64_t time_ns)
{
	return wall_ns(summary) ? 100.0 * (double)time_ns / (double)wall_ns(summary) : NAN;
}

/* Without a total it is the table's busy time, or without a table the wall time, for CSV. */
static void print_row(struct trace_summary *summary, struct table *out,
		      const struct trace_table *table, const struct total *total)
{
	const struct durations busy = { table ? table->event_count : 0,
					.total_ns = table ? busy_ns(summary, table)
							  : wall_ns(summary) };
	const struct durations *of = total ? &total->durations : &busy;
	Acu__TraceKind event_kind = total ? (Acu__TraceKind)*total->key : 0;
	const char *kind = total ? trace_kind_name(event_kind) : table ? "busy" : "wall";
	const char *domain = total ? total->key + 1 : "";
	const char *name = total                    ? domain + strlen(domain) + 1
			   : table && table->device ? table->device->name
						    : "";
	enum trace_category category = table ? table->category : TRACE_CATEGORY_NONE;
	bool has_size = total && of->sized_count == of->count;
	GString *description = trace_page_describe(summary->page, domain, name);

	if (has_size)
		g_string_append_printf(description, ", %" PRIu64 " bytes", of->byte_count);

	const struct cell cells[COUNT_OF(columns)] = {
		TEXT_IF(table, category_names[category]),
		TEXT_IF(table && table->device, table->host),
		COUNT_IF(table && table->device, table->device->index),
		TEXT_CELL(kind),
		TEXT_IF(category == TRACE_CATEGORY_RANGES, domain),
		TEXT_CELL(name),
		NUMBER_IF(true, share_of(summary, of->total_ns)),
		COUNT_CELL(of->total_ns),
		COUNT_IF(of->count, of->count),
		NUMBER_IF(total, durations_mean(of)),
		NUMBER_IF(total, durations_deviation(of)),
		COUNT_IF(total, of->minimum_ns),
		COUNT_IF(total, of->maximum_ns),
		trace_bytes_cell(event_kind, has_size, of->byte_count),
		TEXT_CELL(kind),
		TEXT_CELL(description->str),
	};
	trace_page_add_row(summary->page, out, cells, category, of->total_ns);
}

static void text_begin(struct trace_summary *summary)
{
	const GPtrArray *reports = summary->page->reader->reports;
	uint32_t runs = report_run_count(((struct trace_report *)*reports->pdata)->report);
	GString *text = summary->page->json.text;

	g_string_append_printf(text, "Wall time: %s", TIME_TEXT((double)wall_ns(summary)));
	if (reports->len == 1 && runs > 1)
		g_string_append_printf(text, " in %u runs, %s each", runs,
				       TIME_TEXT((double)wall_ns(summary) / runs));
	g_string_append_c(text, '\n');
}

static bool spans_hosts(const struct trace_summary *summary)
{
	struct trace_table **tables = (struct trace_table **)summary->tables->pdata;

	for (guint i = TRACE_CATEGORY_DEVICE + 1; i < summary->tables->len; i++)
		if (!g_str_equal(tables[i]->host, tables[i - 1]->host))
			return true;
	return false;
}

/* NaN if the device has not told. */
static double attribute_of(const Acu__Device *device, const char *name)
{
	for (size_t i = 0; i < device->n_attributes; i++)
		if (g_str_equal(device->attributes[i]->name, name))
			return device->attributes[i]->value;
	return NAN;
}

static void text_describe_device(GString *text, const Acu__Device *device)
{
	/* Memory moves data on both edges of its clock, which is in kHz. */
	double bandwidth = 2e3 * attribute_of(device, "memory_clock_rate") *
			   attribute_of(device, "global_memory_bus_width") / CHAR_BIT;
	const struct {
		const char *before, *format, *after;
		double value;
	} facts[] = {
		{ "capability ", "%.1f", "",
		  attribute_of(device, "compute_capability_major") +
			  attribute_of(device, "compute_capability_minor") / 10 },
		{ "", "%.0f", " compute units", attribute_of(device, "cu_count") },
		{ "", "%.0f", " MHz", attribute_of(device, "clock_rate") / 1e3 },
		{ "", "%.1f", " GiB", attribute_of(device, "total_memory") / (1 << 30) },
		{ "", "%.0f", " GB/s", bandwidth / 1e9 },
	};
	const char *separator = "  (";
	char number[FORMATTED_BYTES];

	for (size_t i = 0; i < COUNT_OF(facts); i++) {
		if (!(facts[i].value > 0))
			continue;
		g_string_append_printf(
			text, "%s%s%s%s", separator, facts[i].before,
			g_ascii_formatd(number, sizeof(number), facts[i].format, facts[i].value),
			facts[i].after);
		separator = ", ";
	}
	if (*separator == ',')
		g_string_append(text, ")\n");
}

static void text_begin_table(struct trace_summary *summary, const struct trace_table *table)
{
	GString *text = g_string_append_c(summary->page->json.text, '\n');
	char share[FORMATTED_BYTES];

	if (table->device) {
		g_string_append_printf(text, "Device [%u] ", table->device->index);
		printable_append(text, table->device->name);
		if (spans_hosts(summary))
			printable_append(g_string_append(text, " on "), table->host);
		g_string_append(text, ": busy");
	} else {
		g_string_append(text, table->category == TRACE_CATEGORY_HOST ? "Host: in calls"
									     : "Ranges");
	}
	if (table->category != TRACE_CATEGORY_RANGES)
		g_string_append_printf(
			text, " for %s, %s of the wall time",
			TIME_TEXT((double)busy_ns(summary, table)),
			format_share(share_of(summary, busy_ns(summary, table)), share));
	g_string_append_c(text, '\n');
	if (table->device)
		text_describe_device(text, table->device);
}

static void json_begin_table(struct trace_summary *summary, const struct trace_table *table)
{
	struct json_writer *json = &summary->page->json;

	json_open(json, NULL, "\n{");
	json_string(json, "table", category_names[table->category]);
	if (table->device) {
		json_string(json, "host", table->host);
		json_count(json, "device", table->device->index);
		json_string(json, "name", table->device->name);
	}
	if (table->category != TRACE_CATEGORY_RANGES) {
		json_count(json, "busy_ns", busy_ns(summary, table));
		json_number(json, "busy_pct", share_of(summary, busy_ns(summary, table)));
	}
	json_open(json, "rows", "[");
}

static void begin_table(struct trace_summary *summary, struct table *out,
			const struct trace_table *table)
{
	if (out->format == OUTPUT_JSON) {
		json_begin_table(summary, table);
	} else if (out->format == OUTPUT_TEXT) {
		text_begin_table(summary, table);
		table_begin(out);
	} else if (table->category != TRACE_CATEGORY_RANGES) {
		print_row(summary, out, table, NULL);
	}
}

static void print_tables(struct trace_summary *summary)
{
	struct trace_page *page = summary->page;
	struct table out = TABLE(page->format, &page->json, columns);
	bool is_cut = page->format == OUTPUT_TEXT && !page->filter.shows_polling;
	const struct total *total;
	uint64_t seen = 0;

	if (page->format == OUTPUT_JSON) {
		json_count(&page->json, "wall_ns", wall_ns(summary));
		json_open(&page->json, "tables", "[");
	} else if (page->format == OUTPUT_CSV) {
		table_begin(&out);
		print_row(summary, &out, NULL, NULL);
	} else {
		text_begin(summary);
	}
	while (trace_page_drain(page) && (total = duration_totals_next(summary->totals))) {
		const struct trace_table *table = summary->tables->pdata[total->group];

		if (!seen++)
			begin_table(summary, &out, table);
		if (!is_cut || seen <= TEXT_ROWS_MAX)
			print_row(summary, &out, table, total);
		if (seen < table->row_count)
			continue;
		if (page->format == OUTPUT_JSON)
			json_close(&page->json, "]}");
		else if (is_cut && seen > TEXT_ROWS_MAX)
			g_string_append_printf(page->json.text,
					       "  ... and %" PRIu64 " more, which --raw shows\n",
					       seen - TEXT_ROWS_MAX);
		seen = 0;
	}
	if (page->format == OUTPUT_JSON)
		json_close(&page->json, "]");
}

bool summary_page_print(struct trace_page *page, GError **error)
{
	g_autoptr(GPtrArray) tables = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GHashTable) by_record = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) by_identity =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct duration_totals *totals = duration_totals_create(DURATION_TOTALS_HELD_BYTES);
	struct trace_summary summary = { page,        tables, by_record,
					 by_identity, totals, .busy_time = busy_time_create() };

	add_table(&summary, (struct trace_table){ .category = TRACE_CATEGORY_HOST });
	add_table(&summary, (struct trace_table){ .category = TRACE_CATEGORY_RANGES });
	for (struct trace_batch batch; trace_reader_next(page->reader, &batch);)
		add_batch(&summary, &batch);
	duration_totals_conclude(totals, count_row, &summary);
	trace_page_conclude_highlight(page);

	bool is_made = busy_time_conclude(summary.busy_time, error) &&
		       duration_totals_check(totals, error);
	if (is_made && trace_page_is_due(page))
		print_tables(&summary);
	is_made = is_made && duration_totals_check(totals, error);
	duration_totals_destroy(totals);
	busy_time_destroy(summary.busy_time);
	return is_made;
}
