/* The records of a report's page; script/types.d.ts describes them. */
#include "client/analysis/profile/advisor.h"
#include "client/analysis/profile/kernel_key.h"
#include "client/analysis/profile/launch_reader.h"
#include "client/base/notice.h"
#include "client/cli/range_expression.h"
#include "client/output/html/document.h"
#include "client/output/html/pages.h"
#include "client/output/profile/code_json.h"
#include "client/output/profile/conditions_json.h"
#include "client/output/profile/details.h"
#include "client/sections/section.h"

/* The conditions of the run. They are complete once the last kernel has been read. */
static void put_run(struct json_writer *json, const struct report *report)
{
	const GPtrArray *notes = report->notes;
	g_autofree char *why_partial = report_why_partial(report);

	conditions_json_put_origin(json, report);
	json_string(json, "partial", why_partial);
	conditions_json_put(json, report);
	json_open(json, "notes", "[");
	for (guint i = 0; i < notes->len; i++) {
		const Acu__Note *note = notes->pdata[i];

		json_open(json, NULL, "{");
		json_string(json, "text", note->text);
		json_flag(json, "is_routine", note->is_routine);
		json_close(json, "}");
	}
	json_close(json, "]");
}

static void put_column(struct json_writer *json, const struct report_device *device,
		       const struct metric_value *value)
{
	Acu__Column **column = g_hash_table_lookup(device->columns_by_name, value->name);

	json_open(json, NULL, "{");
	json_string(json, "name", value->name);
	json_string(json, "unit", value->unit);
	json_string(json, "description", column ? (*column)->description : "");
	json_string(json, "approximate", column ? (*column)->approximate : "");
	json_string(json, "formula", column ? (*column)->formula : "");
	json_close(json, "}");
}

static const char *metric_of(const Acu__Rate *rate)
{
	return rate && rate->metric ? rate->metric->name : "";
}

static void put_rates(struct json_writer *json, const Acu__Caption *caption, const Acu__Rate *work,
		      const Acu__Rate *traffic)
{
	json_open(json, NULL, "{");
	json_string(json, "label", caption ? caption->label : "");
	json_string(json, "work", metric_of(work));
	json_string(json, "traffic", metric_of(traffic));
	json_close(json, "}");
}

static void put_roofline(struct json_writer *json, const Acu__RooflineChart *chart)
{
	json_open(json, NULL, "{");
	json_string(json, "label", chart->label);
	json_string(json, "intensity", chart->axis_intensity ? chart->axis_intensity->label : "");
	json_string(json, "work", chart->axis_work ? chart->axis_work->label : "");
	json_open(json, "roofs", "[");
	for (size_t i = 0; i < chart->n_rooflines; i++)
		put_rates(json, chart->rooflines[i]->options, chart->rooflines[i]->peak_work,
			  chart->rooflines[i]->peak_traffic);
	json_close(json, "]");
	json_open(json, "points", "[");
	for (size_t i = 0; i < chart->n_achieved_values; i++)
		put_rates(json, chart->achieved_values[i]->options,
			  chart->achieved_values[i]->achieved_work,
			  chart->achieved_values[i]->achieved_traffic);
	json_close(json, "]}");
}

static void put_section(struct json_writer *json, const Acu__Section *section)
{
	g_autoptr(GPtrArray) lists = section_row_lists(section);

	json_open(json, NULL, "{");
	json_string(json, "identifier", section->identifier);
	json_string(json, "title", section_title(section));
	json_string(json, "description", section->description);
	json_open(json, "rooflines", "[");
	for (size_t i = 0; i < section->n_body; i++)
		for (size_t j = 0; j < section->body[i]->n_items; j++)
			if (section->body[i]->items[j]->roofline_chart)
				put_roofline(json, section->body[i]->items[j]->roofline_chart);
	json_close(json, "]");
	json_open(json, "tables", "[");
	for (guint i = 0; i < lists->len; i++) {
		const Acu__RowList *list = lists->pdata[i];

		json_open(json, NULL, "{");
		json_string(json, "label", list->label);
		json_open(json, "rows", "[");
		for (size_t j = 0; j < list->n_metrics; j++)
			json_strings(json, NULL,
				     (char *[]){ list->metrics[j]->label, list->metrics[j]->name },
				     2);
		json_close(json, "]}");
	}
	json_close(json, "]}");
}

/* The metrics and sections of one device. `rows` is the raw page of one of its launches. */
static void put_layout(struct json_writer *json, const struct kernel_view *view, const GArray *rows,
		       const struct choice *choice)
{
	g_autoptr(GPtrArray) all = g_ptr_array_new();

	for (size_t i = 0; i < view->session->n_sections; i++)
		g_ptr_array_add(all, view->session->sections[i]);

	g_autoptr(GPtrArray) sections =
		choice ? choice_pick_sections(choice, all, NULL) : g_ptr_array_ref(all);
	json_string(json, "device", view->device->record->name);
	json_open(json, "columns", "[");
	for (guint i = 0; i < rows->len; i++)
		put_column(json, view->device, &g_array_index(rows, struct page_row, i).value);
	json_close(json, "]");
	json_open(json, "sections", "[");
	for (guint i = 0; sections && i < sections->len; i++)
		put_section(json, sections->pdata[i]);
	json_close(json, "]");
}

/* The columns of the list of launches. */
static const char *const headlines[][2] = {
	{ "duration", DURATION_METRIC },
	{ "share", "trace__time_share.pct" },
	{ "compute", "cu__throughput.avg.pct_of_peak_sustained_elapsed" },
	{ "memory", "ppu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed" },
	{ "occupancy", "cu__warps_active.avg.pct_of_peak_sustained_active" },
	{ "registers", "launch__registers_per_thread" },
};

struct report_page {
	const struct import_criteria *rules;
	struct document document;
	struct code_json *code;
	/* The contents of the index's three lists. */
	struct json_writer kernels;
	struct json_writer runs;
	struct json_writer texts;
	GHashTable *text_numbers;
	/* By the device records of the report that is being read. */
	GHashTable *layout_numbers;
	guint layout_count;
	guint run_count;
};

/* Names can take kilobytes and come again and again, so the index holds each once. */
static guint number_of_text(struct report_page *page, const char *text)
{
	void *number;

	if (!g_hash_table_lookup_extended(page->text_numbers, text, NULL, &number)) {
		number = GUINT_TO_POINTER(g_hash_table_size(page->text_numbers));
		g_hash_table_insert(page->text_numbers, g_strdup(text), number);
		json_string(&page->texts, NULL, text);
	}
	return GPOINTER_TO_UINT(number);
}

static guint number_of_layout(struct report_page *page, const struct kernel_view *view,
			      const GArray *rows)
{
	void *device = (void *)view->device->record, *number;

	if (!g_hash_table_lookup_extended(page->layout_numbers, device, NULL, &number)) {
		number = GUINT_TO_POINTER(page->layout_count);
		g_hash_table_insert(page->layout_numbers, device, number);
		put_layout(&page->document.record, view, rows, page->rules->choice);
		document_store(&page->document, "layout", page->layout_count++);
	}
	return GPOINTER_TO_UINT(number);
}

static void put_value(struct report_page *page, struct json_writer *json, const char *key,
		      const struct metric_value *value)
{
	if (!value->absence) {
		json_number(json, key, value->value);
		return;
	}
	json_open(json, key, "[");
	json_count(json, NULL, number_of_text(page, value->absence));
	json_close(json, "]");
}

static char *describe_process(const struct kernel_view *view)
{
	char rank[FORMATTED_BYTES];

	return g_strdup_printf("%s@%s [%u]%s%s", view->process->name,
			       report_host(view->report, view->process), view->process->pid,
			       view->process->rank ? ", rank " : "",
			       format_rank(view->process->rank, rank));
}

static void list_kernel(struct report_page *page, const struct kernel_view *view)
{
	const Acu__Kernel *kernel = view->kernel;
	struct json_writer *json = &page->kernels;
	g_autofree char *process = describe_process(view);
	const struct launch_shape shape = launch_shape_of_kernel(kernel);
	char shape_text[FORMATTED_BYTES];

	json_open(json, NULL, "{");
	json_count(json, "id", kernel->id);
	json_count(json, "run", page->run_count);
	json_count(json, "name", number_of_text(page, view->function->name));
	json_count(json, "demangled", number_of_text(page, view->function->demangled));
	json_count(json, "process", number_of_text(page, process));
	json_string(json, "shape", launch_shape_describe(&shape, shape_text));
	json_open(json, "ranges", "[");
	for (size_t i = 0; i < kernel->n_ranges; i++) {
		g_autofree char *range = range_expression_for(kernel->ranges[i]);

		json_count(json, NULL, number_of_text(page, range));
	}
	json_close(json, "]");
	json_open(json, "faults", "[");
	for (guint i = 0; view->advice && i < view->advice->len; i++) {
		const struct advice *advice = &g_array_index(view->advice, struct advice, i);

		if (!advice->rule->informational)
			json_count(json, NULL, number_of_text(page, advice->title));
	}
	json_close(json, "]");
	for (size_t i = 0; i < G_N_ELEMENTS(headlines); i++) {
		const struct metric_value value = kernel_value(view, headlines[i][1]);

		put_value(page, json, headlines[i][0], &value);
	}
	json_close(json, "}");
}

static void put_kernel(struct report_page *page, const struct kernel_view *view,
		       const GArray *groups)
{
	struct json_writer *json = &page->document.record;
	const GArray *rows = g_array_index(groups, struct page_group, 0).rows;
	char sources[FORMATTED_BYTES];

	if (!document_admits(&page->document))
		return;
	json_count(json, "layout", number_of_layout(page, view, rows));
	json_count(json, "device", view->device->record->index);
	json_count(json, "stream", view->kernel->stream);
	json_count(json, "passes", view->kernel->passes);
	json_string(json, "built_from", format_sources(view->kernel, sources));
	json_string(json, "shared_with", format_sharing(view->kernel));
	json_open(json, "values", "[");
	for (guint i = 0; i < rows->len; i++)
		put_value(page, json, NULL, &g_array_index(rows, struct page_row, i).value);
	json_close(json, "]");
	details_put_advice(json, view->advice);
	code_json_put_kernel(page->code, json, view);
	document_store(&page->document, "kernel", page->document.kernel_count - 1);
	list_kernel(page, view);
}

static void end_report(struct report_page *page, const struct report *report)
{
	code_json_end_report(page->code, &page->document.record, report);
	document_store(&page->document, "code", page->run_count++);
	json_open(&page->runs, NULL, "{");
	put_run(&page->runs, report);
	json_close(&page->runs, "}");
	g_hash_table_remove_all(page->layout_numbers);
}

static struct json_writer begin_list(void)
{
	return (struct json_writer){ g_string_new("["), .is_first = true };
}

static void move_list(struct json_writer *index, const char *key, struct json_writer *list)
{
	json_close(list, "]");
	json_literal(index, key, list->text->str);
	g_string_free(list->text, true);
}

bool report_page_write(FILE *out, const struct import_criteria *rules,
		       const struct report_source *sources, size_t count, bool is_repeat)
{
	g_autoptr(GHashTable) text_numbers =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) layout_numbers = g_hash_table_new(NULL, NULL);
	struct report_page page = { rules,
				    .code = code_json_create(true),
				    .kernels = begin_list(),
				    .runs = begin_list(),
				    .texts = begin_list(),
				    .text_numbers = text_numbers,
				    .layout_numbers = layout_numbers };
	struct launch_reader reader = { rules, sources, count, out, PAGE_RAW, .has_advice = true };
	struct json_writer *index = &page.document.record;

	document_begin(&page.document, out);
	notice_mute(is_repeat);

	while (launch_reader_next_report(&reader)) {
		while (launch_reader_next(&reader))
			put_kernel(&page, &reader.view, reader.groups);
		end_report(&page, reader.report);
	}
	notice_mute(false);
	json_string(index, "kind", "report");
	move_list(index, "runs", &page.runs);
	move_list(index, "texts", &page.texts);
	move_list(index, "kernels", &page.kernels);
	document_end(&page.document);
	code_json_destroy(page.code);
	return !reader.has_failed;
}
