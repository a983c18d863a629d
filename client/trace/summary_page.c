#include <inttypes.h>
#include <math.h>

#include "client/pages/format.h"
#include "client/trace/kinds.h"
#include "client/trace/summary.h"
#include "proto/support/printable.h"

/* Of each table, without --raw. CSV and JSON have them all. */
#define TEXT_ROWS_MAX 100
#define TEXT_COLUMNS "%8s  %10s  %9s  %10s  %10s  %10s  %10s  %-7s  "
#define CSV_HEADINGS                                                                            \
	"\"Table\",\"Host Name\",\"Device\",\"Kind\",\"Domain\",\"Name\",\"Share (%)\","        \
	"\"Total (ns)\",\"Calls\",\"Mean (ns)\",\"Deviation (ns)\",\"Minimum (ns)\",\"Maximum " \
	"(ns)\","                                                                               \
	"\"Bytes\"\n"

struct summary_format {
	void (*begin)(struct trace_summary *summary);
	void (*begin_table)(struct trace_summary *summary, const struct trace_table *table);
	void (*print_row)(struct trace_summary *summary, const struct trace_row *row);
	/* These two are optional. `omitted` counts the rows beyond `rows_max`. */
	void (*end_table)(struct trace_summary *summary, uint64_t omitted);
	void (*end)(struct trace_summary *summary);
	uint64_t rows_max;
};

static const char *const side_names[] = {
	[TRACE_SIDE_HOST] = "host", [TRACE_SIDE_RANGES] = "ranges", [TRACE_SIDE_DEVICE] = "device"
};

static uint64_t wall_ns(const struct trace_summary *summary)
{
	return occupation_wall_ns(summary->occupation);
}

static uint64_t busy_ns(const struct trace_summary *summary, const struct trace_table *table)
{
	return occupation_busy_ns(summary->occupation, table->number);
}

static double share_of(const struct trace_summary *summary, uint64_t time_ns)
{
	return wall_ns(summary) ? 100.0 * (double)time_ns / (double)wall_ns(summary) : NAN;
}

static bool has_size(const struct durations *durations)
{
	return durations->sized_count == durations->count;
}

static void text_begin(struct trace_summary *summary)
{
	const GPtrArray *reports = trace_reader_reports(summary->page->reader);
	uint32_t runs = report_run_count(((struct trace_report *)*reports->pdata)->report);
	GString *text = summary->page->text;
	char time[TIME_BYTES];

	g_string_append_printf(text, "Wall time: %s", format_time((double)wall_ns(summary), time));
	if (reports->len == 1 && runs > 1)
		g_string_append_printf(text, " in %u runs, %s each", runs,
				       format_time((double)wall_ns(summary) / runs, time));
	g_string_append_c(text, '\n');
}

static bool spans_hosts(const struct trace_summary *summary)
{
	struct trace_table **tables = (struct trace_table **)summary->tables->pdata;

	for (guint i = TRACE_SIDE_DEVICE + 1; i < summary->tables->len; i++)
		if (!g_str_equal(tables[i]->host, tables[i - 1]->host))
			return true;
	return false;
}

static void text_begin_table(struct trace_summary *summary, const struct trace_table *table)
{
	GString *text = g_string_append_c(summary->page->text, '\n');
	char time[TIME_BYTES], share[TIME_BYTES];

	if (table->device) {
		g_string_append_printf(text, "Device [%u] ", table->device->index);
		printable_append(text, table->device->name);
		if (spans_hosts(summary))
			printable_append(g_string_append(text, " on "), table->host);
		g_string_append(text, ": busy");
	} else {
		g_string_append(text, table->side == TRACE_SIDE_HOST ? "Host: in calls" : "Ranges");
	}
	if (table->side != TRACE_SIDE_RANGES)
		g_string_append_printf(
			text, " for %s, %s of the wall time",
			format_time((double)busy_ns(summary, table), time),
			format_share(share_of(summary, busy_ns(summary, table)), share));
	g_string_append_printf(text, "\n" TEXT_COLUMNS "Name\n", "Share", "Total", "Calls", "Mean",
			       "Deviation", "Minimum", "Maximum", "Kind");
}

static void text_print_row(struct trace_summary *summary, const struct trace_row *row)
{
	const struct durations *of = row->durations;
	struct trace_page *page = summary->page;
	const char *colour = trace_page_colour(page, row->table->side, of->total_ns);
	char cells[6][TIME_BYTES], count[FORMATTED_BYTES];

	g_string_append_printf(
		page->text, "%s" TEXT_COLUMNS, colour,
		format_share(share_of(summary, of->total_ns), cells[0]),
		format_time((double)of->total_ns, cells[1]), format_count(of->count, count),
		format_time(durations_mean(of), cells[2]),
		format_time(durations_deviation(of), cells[3]),
		format_time((double)of->minimum_ns, cells[4]),
		format_time((double)of->maximum_ns, cells[5]), trace_kind_name(row->kind));
	trace_page_append_name(page, row->domain, row->name);
	if (has_size(of))
		g_string_append_printf(page->text, ", %" PRIu64 " bytes", of->byte_count);
	g_string_append(page->text, *colour ? COLOUR_END "\n" : "\n");
}

static void text_end_table(struct trace_summary *summary, uint64_t omitted)
{
	if (omitted)
		g_string_append_printf(summary->page->text,
				       "  ... and %" PRIu64 " more, which --raw shows\n", omitted);
}

static void csv_decimal(struct trace_page *page, double value)
{
	char text[FORMATTED_BYTES];

	trace_page_csv_text(page,
			    isnan(value) ? "" : g_ascii_formatd(text, sizeof(text), "%.2f", value));
}

/* `table` is NULL for the wall time. */
static void csv_begin_row(struct trace_summary *summary, const struct trace_table *table,
			  const char *const names[3], uint64_t total_ns, uint64_t count)
{
	struct trace_page *page = summary->page;
	const Acu__Device *device = table ? table->device : NULL;

	trace_page_csv_text(page, table ? side_names[table->side] : "");
	trace_page_csv_text(page, device ? table->host : "");
	trace_page_csv_count(page, device, device ? device->index : 0);
	for (size_t i = 0; i < 3; i++)
		trace_page_csv_text(page, names[i]);
	csv_decimal(page, share_of(summary, total_ns));
	trace_page_csv_count(page, true, total_ns);
	trace_page_csv_count(page, count, count);
}

static void csv_end_bare_row(struct trace_summary *summary)
{
	g_string_append(summary->page->text, ",\"\",\"\",\"\",\"\",\"\"\n");
}

static void csv_begin(struct trace_summary *summary)
{
	g_string_append(summary->page->text, CSV_HEADINGS);
	csv_begin_row(summary, NULL, (const char *[]){ "wall", "", "" }, wall_ns(summary), 0);
	csv_end_bare_row(summary);
}

static void csv_begin_table(struct trace_summary *summary, const struct trace_table *table)
{
	if (table->side == TRACE_SIDE_RANGES)
		return;
	csv_begin_row(summary, table,
		      (const char *[]){ "busy", "", table->device ? table->device->name : "" },
		      busy_ns(summary, table), table->event_count);
	csv_end_bare_row(summary);
}

static void csv_print_row(struct trace_summary *summary, const struct trace_row *row)
{
	const struct durations *of = row->durations;
	struct trace_page *page = summary->page;

	csv_begin_row(summary, row->table,
		      (const char *[]){ trace_kind_name(row->kind), row->domain, row->name },
		      of->total_ns, of->count);
	csv_decimal(page, durations_mean(of));
	csv_decimal(page, durations_deviation(of));
	trace_page_csv_count(page, true, of->minimum_ns);
	trace_page_csv_count(page, true, of->maximum_ns);
	trace_page_csv_count(page, has_size(of), of->byte_count);
	g_string_append_c(page->text, '\n');
}

static void json_begin(struct trace_summary *summary)
{
	json_count(&summary->page->json, "wall_ns", wall_ns(summary));
	json_open(&summary->page->json, "tables", "[");
}

static void json_begin_table(struct trace_summary *summary, const struct trace_table *table)
{
	struct json_writer *json = &summary->page->json;

	json_open(json, NULL, "\n{");
	json_string(json, "table", side_names[table->side]);
	if (table->device) {
		json_string(json, "host", table->host);
		json_count(json, "device", table->device->index);
		json_string(json, "name", table->device->name);
	}
	if (table->side != TRACE_SIDE_RANGES) {
		json_count(json, "busy_ns", busy_ns(summary, table));
		json_number(json, "busy_pct", share_of(summary, busy_ns(summary, table)));
	}
	json_open(json, "rows", "[");
}

static void json_print_row(struct trace_summary *summary, const struct trace_row *row)
{
	const struct durations *of = row->durations;
	struct json_writer *json = &summary->page->json;

	json_open(json, NULL, "\n{");
	json_string(json, "kind", trace_kind_name(row->kind));
	if (row->table->side == TRACE_SIDE_RANGES)
		json_string(json, "domain", row->domain);
	json_string(json, "name", row->name);
	json_number(json, "share_pct", share_of(summary, of->total_ns));
	json_count(json, "total_ns", of->total_ns);
	json_count(json, "calls", of->count);
	json_number(json, "mean_ns", durations_mean(of));
	json_number(json, "deviation_ns", durations_deviation(of));
	json_count(json, "minimum_ns", of->minimum_ns);
	json_count(json, "maximum_ns", of->maximum_ns);
	if (trace_kind_moves_bytes(row->kind))
		trace_page_json_count(summary->page, "bytes", has_size(of), of->byte_count);
	json_close(json, "}");
}

static void json_end_table(struct trace_summary *summary, uint64_t omitted)
{
	(void)omitted;
	json_close(&summary->page->json, "]}");
}

static void json_end(struct trace_summary *summary)
{
	json_close(&summary->page->json, "]");
}

static const struct summary_format formats[] = {
	[TRACE_FORMAT_TEXT] = { text_begin, text_begin_table, text_print_row, text_end_table, NULL,
				TEXT_ROWS_MAX },
	[TRACE_FORMAT_CSV] = { csv_begin, csv_begin_table, csv_print_row, NULL, NULL, UINT64_MAX },
	[TRACE_FORMAT_JSON] = { json_begin, json_begin_table, json_print_row, json_end_table,
				json_end, UINT64_MAX },
};

static void print_tables(struct trace_summary *summary, const struct summary_format *format)
{
	uint64_t rows_max = summary->page->sieve.shows_polling ? UINT64_MAX : format->rows_max;
	struct trace_row row;
	uint64_t seen = 0;

	format->begin(summary);
	while (trace_page_drain(summary->page) && trace_summary_next(summary, &row)) {
		if (!seen++)
			format->begin_table(summary, row.table);
		if (seen <= rows_max)
			format->print_row(summary, &row);
		if (seen < row.table->row_count)
			continue;
		if (format->end_table)
			format->end_table(summary, seen - MIN(seen, rows_max));
		seen = 0;
	}
	if (format->end)
		format->end(summary);
}

bool summary_page_print(struct trace_page *page, GError **error)
{
	struct trace_summary summary;
	bool is_made = trace_summary_make(&summary, page, error);

	if (is_made && trace_page_is_due(page))
		print_tables(&summary, &formats[page->format]);
	is_made = is_made && ledger_check(summary.ledger, error);
	trace_summary_finish(&summary);
	return is_made;
}
