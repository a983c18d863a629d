/* The records of a report's page; script/types.d.ts describes them. */
#include "client/analysis/overview/profile_totals.h"
#include "client/analysis/overview/trace_totals.h"
#include "client/analysis/profile/advisor.h"
#include "client/analysis/profile/kernel_key.h"
#include "client/analysis/profile/launch_reader.h"
#include "client/base/notice.h"
#include "client/cli/range_expression.h"
#include "client/format/terms.h"
#include "client/output/html/document.h"
#include "client/output/html/pages.h"
#include "client/output/overview/printout.h"
#include "client/output/profile/code_json.h"
#include "client/output/profile/conditions_json.h"
#include "client/output/profile/details.h"
#include "client/output/profile/series_page.h"
#include "client/report/caller.h"
#include "client/sections/section.h"

/* The conditions of the run. They are complete once the last kernel has been read. */
static void put_run(struct json_writer *json, const struct report *report)
{
	const GPtrArray *notes = report->notes;
	g_autofree char *why_partial = report_why_partial(report);

	json_open(json, NULL, "{");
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
	json_close(json, "]}");
}

static void put_column(struct json_writer *json, const struct report_device *device,
		       const struct metric_value *value)
{
	Acu__Column **column = g_hash_table_lookup(device->columns_by_name, value->name);

	json_open(json, NULL, "{");
	json_string(json, "name", value->name);
	json_string(json, "unit", value->unit);
	json_take(json, "description",
		  column ? terms_describe(terms_are_nvidia(device->record), *column)
			 : g_strdup(""));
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

static void put_section(struct json_writer *json, const Acu__Section *section, bool is_nvidia)
{
	g_autoptr(GPtrArray) lists = section_row_lists(section);

	json_open(json, NULL, "{");
	json_string(json, "identifier", section->identifier);
	json_take(json, "title", terms_translate(is_nvidia, section_title(section)));
	json_take(json, "description", terms_translate(is_nvidia, section->description));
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
		for (size_t j = 0; j < list->n_metrics; j++) {
			g_autofree char *label = terms_label(is_nvidia, list, j);

			if (label)
				json_strings(json, NULL,
					     (char *[]){ label, list->metrics[j]->name }, 2);
		}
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
	json_flag(json, "is_nvidia", terms_are_nvidia(view->device->record));
	json_open(json, "columns", "[");
	for (guint i = 0; i < rows->len; i++)
		put_column(json, view->device, &g_array_index(rows, struct page_row, i).value);
	json_close(json, "]");
	json_open(json, "sections", "[");
	for (guint i = 0; sections && i < sections->len; i++)
		put_section(json, sections->pdata[i], terms_are_nvidia(view->device->record));
	json_close(json, "]");
}

/* The columns of the list of launches, beside the duration. */
static const char *const headlines[][2] = {
	{ "share", "trace__time_share.pct" },
	{ "compute", COMPUTE_METRIC },
	{ "memory", "ppu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed" },
	{ "occupancy", "cu__warps_active.avg.pct_of_peak_sustained_active" },
	{ "registers", "launch__registers_per_thread" },
};

struct report_page {
	const struct import_criteria *rules;
	struct document document;
	struct overview overview;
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
	/* Of a trace: when its first launch started. */
	uint64_t origin_ns;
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

/* Opens a launch's entry in the index, with what profiles and traces both know. */
static void begin_entry(struct report_page *page, const struct report *report,
			const Acu__Process *process, const Acu__Function *function,
			struct launch_shape shape, const Acu__Caller *caller)
{
	g_autofree char *caller_text = caller_describe(caller);
	g_autofree char *brief = caller_brief(caller, true, true);
	struct json_writer *json = &page->kernels;
	char text[FORMATTED_BYTES];
	g_autofree char *description = g_strdup_printf(
		"%s@%s [%u]%s%s", process->name, report_host(report, process), process->pid,
		process->rank ? ", rank " : "", format_rank(process->rank, text));

	json_open(json, NULL, "{");
	json_count(json, "name", number_of_text(page, function->name));
	json_count(json, "demangled", number_of_text(page, function->demangled));
	json_count(json, "process", number_of_text(page, description));
	json_string(json, "shape", launch_shape_describe(&shape, text));
	json_open(json, "caller", "[");
	if (caller_text) {
		json_count(json, NULL, number_of_text(page, brief ? brief : caller_text));
		json_count(json, NULL, number_of_text(page, caller_text));
	}
	json_close(json, "]");
}

static bool list_traced_launch(void *context, const struct trace_event *launch,
			       const struct overview_row *range)
{
	struct report_page *page = context;
	const struct trace_site *site = launch->site;
	struct json_writer *json = &page->kernels;

	if (!document_admits(&page->document))
		return false;
	if (page->document.kernel_count == 1)
		page->origin_ns = launch->start_ns;
	begin_entry(page, site->origin->report, site->process, site->function,
		    launch_shape_of_site(site->record), site->caller);
	json_count(json, "id", page->document.kernel_count - 1);
	json_count(json, "start", launch->start_ns - page->origin_ns);
	json_count(json, "stream", site->record->stream);
	json_count(json, "duration", launch->duration_ns);
	json_open(json, "ranges", "[");
	if (range)
		json_count(json, NULL, number_of_text(page, range->name));
	json_close(json, "]}");
	return true;
}

static void list_kernel(struct report_page *page, const struct kernel_view *view)
{
	const Acu__Kernel *kernel = view->kernel;
	struct json_writer *json = &page->kernels;
	const struct metric_value time = launch_time(view);

	begin_entry(page, view->report, view->process, view->function,
		    launch_shape_of_kernel(kernel), view->caller);
	json_count(json, "id", kernel->id);
	json_count(json, "run", page->run_count);
	put_value(page, json, "duration", &time);
	json_open(json, "ranges", "[");
	for (size_t i = 0; i < kernel->n_ranges; i++) {
		g_autofree char *range = range_expression_for(kernel->ranges[i]);

		json_count(json, NULL, number_of_text(page, range));
	}
	json_close(json, "]");
	json_open(json, "faults", "[");
	for (guint i = 0; view->advice && i < view->advice->len; i++) {
		const struct advice *advice = &g_array_index(view->advice, struct advice, i);
		g_autofree char *title =
			terms_translate(terms_are_nvidia(view->device->record), advice->title);

		if (advice->rule->informational)
			continue;
		json_open(json, NULL, "[");
		json_count(json, NULL, number_of_text(page, title));
		json_count(json, NULL, number_of_text(page, advice->rule->identifier));
		json_close(json, "]");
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
	series_page_put_json(json, view->kernel->series);
	details_put_advice(json, view, true);
	code_json_put_kernel(page->code, json, view);
	document_store(&page->document, "kernel", page->document.kernel_count - 1);
	list_kernel(page, view);
}

static bool read_profiles(struct report_page *page, struct launch_reader *reader)
{
	while (launch_reader_next_report(reader)) {
		while (launch_reader_next(reader)) {
			bool has_room = document_admits(&page->document);

			if (has_room)
				put_kernel(page, &reader->view, reader->groups);
			profile_totals_add(&page->overview, reader, has_room);
		}
		overview_note_report(&page->overview, reader->report,
				     report_source_location(launch_reader_source(reader)));
		code_json_end_report(page->code, &page->document.record, reader->report);
		document_store(&page->document, "code", page->run_count++);
		put_run(&page->runs, reader->report);
		g_hash_table_remove_all(page->layout_numbers);
	}
	return !reader->has_failed;
}

static bool read_traces(struct report_page *page, const struct options *options,
			const struct report_source *sources, size_t count)
{
	struct trace_reader *reader = trace_reader_create(sources, count);
	g_autoptr(GError) error = NULL;
	bool has_read = trace_totals_read(&page->overview, reader, options, list_traced_launch,
					  page, &error) &&
			trace_reader_has_read_all(reader);

	if (error)
		notice(NOTICE_ERROR, "%s", error->message);
	for (guint i = 0; i < reader->reports->len; i++)
		put_run(&page->runs, ((struct trace_report *)reader->reports->pdata[i])->report);
	trace_reader_show_notes(reader);
	trace_reader_destroy(reader);
	return has_read;
}

static void put_overview(struct json_writer *json, struct overview *overview,
			 enum grouping grouping)
{
	overview_conclude(overview);
	json_open(json, "overview", "{");
	overview_put_findings(json, overview);
	json_string(json, "group_by", grouping_name(grouping));
	json_open(json, "groups", "{");
	for (enum grouping each = 0; each < GROUPING_COUNT; each++)
		overview_put_rows(json, grouping_name(each), overview, each, true);
	json_close(json, "}}");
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

bool report_page_write(FILE *out, const struct options *options, bool is_trace,
		       const struct import_criteria *rules, const struct report_source *sources,
		       size_t count, bool is_repeat)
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

	overview_init(&page.overview);
	document_begin(&page.document, out);
	notice_mute(is_repeat);

	bool has_read = is_trace ? read_traces(&page, options, sources, count)
				 : read_profiles(&page, &reader);
	notice_mute(false);
	if (!is_trace)
		trace_totals_add_live(&page.overview, options, sources, count);
	json_string(index, "kind", "report");
	put_overview(index, &page.overview, options->grouping);
	move_list(index, "runs", &page.runs);
	move_list(index, "texts", &page.texts);
	move_list(index, "kernels", &page.kernels);
	document_end(&page.document);
	code_json_destroy(page.code);
	overview_finish(&page.overview);
	return has_read;
}
