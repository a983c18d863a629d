/* One JSON document, written as the kernels are read; see docs/output.md. */
#include <inttypes.h>
#include <math.h>

#include "client/pages/format.h"
#include "client/pages/printer.h"
#include "client/pages/rank_list.h"
#include "client/printable.h"

#define JSON_VERSION 1

struct json_printer {
	struct printer printer;
	bool has_begun;
	bool is_in_report;
	/* The innermost open list or object has no member yet. */
	bool is_first;
	GString *text;
};

/* Starts a member. `key` is NULL inside a list. */
static void put_key(struct json_printer *json, const char *key)
{
	g_string_append(json->text, json->is_first ? "" : ",");
	json->is_first = false;
	if (key) {
		printable_append_json(json->text, key);
		g_string_append_c(json->text, ':');
	}
}

static void open_with(struct json_printer *json, const char *key, const char *bracket)
{
	put_key(json, key);
	g_string_append(json->text, bracket);
	json->is_first = true;
}

static void close_with(struct json_printer *json, const char *bracket)
{
	g_string_append(json->text, bracket);
	json->is_first = false;
}

static void put_literal(struct json_printer *json, const char *key, const char *literal)
{
	put_key(json, key);
	g_string_append(json->text, literal);
}

static void put_string(struct json_printer *json, const char *key, const char *value)
{
	put_key(json, key);
	if (value)
		printable_append_json(json->text, value);
	else
		g_string_append(json->text, "null");
}

static void put_count(struct json_printer *json, const char *key, uint64_t value)
{
	put_key(json, key);
	g_string_append_printf(json->text, "%" PRIu64, value);
}

/* A whole number has all its digits and no exponent, so that readers keep it an integer. */
static void put_number(struct json_printer *json, const char *key, double value)
{
	char number[FORMATTED_BYTES] = "null";

	if (isfinite(value))
		g_ascii_formatd(number, sizeof(number), value == floor(value) ? "%.0f" : "%.17g",
				value);
	put_literal(json, key, number);
}

static void put_shape(struct json_printer *json, const char *key, const uint64_t *extents,
		      size_t count)
{
	if (!count) {
		put_literal(json, key, "null");
		return;
	}
	open_with(json, key, "[");
	for (size_t i = 0; i < count; i++)
		put_count(json, NULL, extents[i]);
	close_with(json, "]");
}

static void put_strings(struct json_printer *json, const char *key, char *const *values,
			size_t count)
{
	open_with(json, key, "[");
	for (size_t i = 0; i < count; i++)
		put_string(json, NULL, values[i]);
	close_with(json, "]");
}

static struct json_printer *begin_document(struct printer *base, GString *text)
{
	struct json_printer *json = (struct json_printer *)base;

	json->text = text;
	if (!json->has_begun) {
		json->has_begun = json->is_first = true;
		open_with(json, NULL, "{");
		put_count(json, "version", JSON_VERSION);
		open_with(json, "reports", "[");
	}
	return json;
}

static struct json_printer *begin_report(struct printer *base, GString *text)
{
	struct json_printer *json = begin_document(base, text);

	if (!json->is_in_report) {
		json->is_in_report = true;
		open_with(json, NULL, "{");
		open_with(json, "kernels", "[");
	}
	return json;
}

static void put_ranges(struct json_printer *json, const Acu__Kernel *kernel)
{
	open_with(json, "ranges", "[");
	for (size_t i = 0; i < kernel->n_ranges; i++) {
		open_with(json, NULL, "{");
		put_string(json, "domain", kernel->ranges[i]->domain);
		put_string(json, "name", kernel->ranges[i]->name);
		put_literal(json, "pushed", kernel->ranges[i]->is_pushed ? "true" : "false");
		close_with(json, "}");
	}
	close_with(json, "]");
}

static void put_workload(struct json_printer *json, Acu__Unit unit, uint32_t kernel_count)
{
	put_string(json, "unit", format_unit(unit));
	if (unit == ACU__UNIT__KERNEL || kernel_count)
		put_count(json, "kernel_count", MAX(kernel_count, 1));
	else
		put_literal(json, "kernel_count", "null");
}

static void put_process(struct json_printer *json, const struct kernel_view *view)
{
	const Acu__Rank *rank = view->process->rank;

	put_count(json, "pid", view->process->pid);
	put_string(json, "process", view->process->name);
	put_string(json, "host", kernel_host(view));
	put_number(json, "rank", rank ? (double)rank->number : NAN);
	put_number(json, "job_size", rank && rank->count ? (double)rank->count : NAN);
}

static void put_metrics(struct json_printer *json, const GArray *rows)
{
	open_with(json, "metrics", "{");
	for (guint i = 0; i < rows->len; i++) {
		const struct metric_value *value = &g_array_index(rows, struct page_row, i).value;

		open_with(json, value->name, "{");
		if (value->absence) {
			put_string(json, "absent", value->absence);
		} else {
			put_number(json, "value", value->value);
			put_string(json, "unit", value->unit);
		}
		close_with(json, "}");
	}
	close_with(json, "}");
}

static void print_kernel(struct printer *base, GString *text, const struct kernel_view *view,
			 const GArray *groups)
{
	struct json_printer *json = begin_report(base, text);
	const Acu__Kernel *kernel = view->kernel;

	open_with(json, NULL, "\n{");
	put_count(json, "id", kernel->id);
	put_string(json, "name", view->function->name);
	put_string(json, "demangled", view->function->demangled);
	put_string(json, "mangled", view->function->mangled);
	put_process(json, view);
	put_count(json, "device", view->device->record->index);
	put_count(json, "context", kernel->context);
	put_count(json, "stream", kernel->stream);
	put_shape(json, "grid", kernel->grid, kernel->n_grid);
	put_shape(json, "block", kernel->block, kernel->n_block);
	put_workload(json, kernel->unit, kernel->kernel_count);
	put_count(json, "passes", kernel->passes);
	put_count(json, "source_launches", MAX(kernel->source_launches, 1));
	put_ranges(json, kernel);
	put_metrics(json, g_array_index(groups, struct page_group, 0).rows);
	close_with(json, "}");
}

static void put_device(struct json_printer *json, const Acu__Device *device)
{
	open_with(json, NULL, "\n{");
	put_count(json, "index", device->index);
	put_string(json, "name", device->name);
	put_string(json, "uuid", device->uuid);
	put_string(json, "backend", device->backend);
	put_string(json, "chip", device->chip);
	put_string(json, "route", device->route);
	put_count(json, "passes", device->passes);
	open_with(json, "attributes", "{");
	for (size_t i = 0; i < device->n_attributes; i++)
		put_number(json, device->attributes[i]->name, device->attributes[i]->value);
	close_with(json, "}");
	open_with(json, "approximate", "{");
	for (size_t i = 0; i < device->n_columns; i++)
		if (*device->columns[i]->approximate && !*device->columns[i]->unavailable)
			put_string(json, device->columns[i]->name, device->columns[i]->approximate);
	close_with(json, "}}");
}

static void end_report(struct printer *base, GString *text, const struct report *report)
{
	struct json_printer *json = begin_report(base, text);
	const Acu__Session *session = report_session(report);
	const GPtrArray *devices = report_devices(report);
	const GPtrArray *notes = report_notes(report);
	g_autoptr(GPtrArray) texts = g_ptr_array_new();
	g_autofree char *why_partial = report_why_partial(report);

	close_with(json, "\n]");
	open_with(json, "devices", "[");
	for (guint i = 0; i < devices->len; i++)
		put_device(json, devices->pdata[i]);
	close_with(json, "\n]");
	put_string(json, "tool_version", session->tool_version);
	put_strings(json, "command", session->command, session->n_command);
	put_string(json, "host", session->host);
	put_count(json, "started_unix_us", session->started_unix_us);
	for (guint i = 0; i < notes->len; i++)
		g_ptr_array_add(texts, ((Acu__Note *)notes->pdata[i])->text);
	put_strings(json, "notes", (char **)texts->pdata, texts->len);
	put_string(json, "partial", why_partial);
	close_with(json, "}");
	json->is_in_report = false;
}

static void put_ranks(struct json_printer *json, const char *key, const GArray *ranks)
{
	open_with(json, key, "[");
	for (guint i = 0; i < ranks->len; i++)
		put_count(json, NULL, g_array_index(ranks, uint32_t, i));
	close_with(json, "]");
}

static void put_coverage(struct json_printer *json, const struct summary *spread,
			 const struct summary_entry *entry)
{
	g_autoptr(GArray) lacking = rank_list_subtract(spread->ranks, entry->ranks);

	put_count(json, "rank_count", entry->ranks->len);
	put_ranks(json, "ranks_without", lacking);
	put_count(json, "fewest_invocations", entry->fewest_launches);
	put_count(json, "most_invocations", entry->most_launches);
}

static void put_summary_entry(struct json_printer *json, const struct summary *summary,
			      const struct summary_entry *entry)
{
	static const char *const keys[STATISTIC_COUNT] = { "minimum", "mean", "maximum" };

	open_with(json, NULL, "\n{");
	put_string(json, "demangled", entry->name);
	put_string(json, "grid", entry->grid);
	put_string(json, "block", entry->block);
	if (summary->ranks)
		put_coverage(json, summary, entry);
	else
		put_count(json, "device", entry->device);
	put_workload(json, entry->unit, entry->kernel_count);
	put_count(json, "invocations", entry->launch_count);
	put_count(json, "combined_invocations", entry->combined_count);
	open_with(json, "metrics", "{");
	for (guint i = 0; i < entry->rows->len; i++) {
		const struct summary_row *row = &g_array_index(entry->rows, struct summary_row, i);

		open_with(json, row->name, "{");
		put_count(json, "count", row->count);
		put_string(json, row->count ? "unit" : "absent",
			   row->count ? row->unit : row->absence);
		for (enum statistic statistic = 0; row->count && statistic < STATISTIC_COUNT;
		     statistic++)
			put_number(json, keys[statistic], summary_value(row, statistic).value);
		if (summary->ranks && row->count) {
			put_count(json, "minimum_rank", row->minimum_rank);
			put_count(json, "maximum_rank", row->maximum_rank);
		}
		close_with(json, "}");
	}
	close_with(json, "}}");
}

static void finish(struct printer *base, GString *text, const struct summary *summary)
{
	struct json_printer *json = begin_document(base, text);

	close_with(json, "]");
	if (summary && summary->ranks)
		put_ranks(json, "ranks", summary->ranks);
	if (summary) {
		open_with(json, summary->ranks ? "spread" : "summary", "[");
		for (guint i = 0; i < summary->entries->len; i++)
			put_summary_entry(json, summary, summary->entries->pdata[i]);
		close_with(json, "\n]");
	}
	close_with(json, "}\n");
	g_free(json);
}

struct printer *json_printer_create(void)
{
	struct json_printer *json = g_new0(struct json_printer, 1);

	json->printer = (struct printer){ .print_kernel = print_kernel,
					  .end_report = end_report,
					  .finish = finish };
	return &json->printer;
}
