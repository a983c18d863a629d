/* One JSON document, written as the kernels are read; see docs/reference/formats.md. */
#include <math.h>

#include "client/analysis/profile/rank_summary.h"
#include "client/format/format.h"
#include "client/output/profile/details.h"
#include "client/output/profile/printer.h"
#include "client/output/profile/series_page.h"

static void put_ranges(struct json_writer *json, const Acu__Kernel *kernel)
{
	json_open(json, "ranges", "[");
	for (size_t i = 0; i < kernel->n_ranges; i++) {
		json_open(json, NULL, "{");
		json_string(json, "domain", kernel->ranges[i]->domain);
		json_string(json, "name", kernel->ranges[i]->name);
		json_flag(json, "pushed", kernel->ranges[i]->is_pushed);
		json_close(json, "}");
	}
	json_close(json, "]");
}

static void put_known(struct json_writer *json, const char *key, const char *text)
{
	json_string(json, key, *text ? text : NULL);
}

static void put_caller(struct json_writer *json, const Acu__Caller *caller)
{
	if (!caller)
		return;
	json_open(json, "caller", "{");
	json_strings(json, "operators", caller->operators, caller->n_operators);
	put_known(json, "shapes", caller->shapes);
	json_strings(json, "forward_operators", caller->forward_operators,
		     caller->n_forward_operators);
	put_known(json, "forward_shapes", caller->forward_shapes);
	put_known(json, "module", caller->module);
	put_known(json, "file", caller->file);
	json_count_if(json, "line", caller->line, caller->line);
	put_known(json, "function", caller->function);
	json_close(json, "}");
}

static void put_workload(struct json_writer *json, Acu__Unit unit, uint32_t kernel_count)
{
	json_string(json, "unit", format_unit(unit));
	json_count_if(json, "kernel_count", unit == ACU__UNIT__KERNEL || kernel_count,
		      MAX(kernel_count, 1));
}

static void put_process(struct json_writer *json, const struct kernel_view *view)
{
	const Acu__Rank *rank = view->process->rank;

	json_count(json, "pid", view->process->pid);
	json_string(json, "process", view->process->name);
	json_string(json, "host", report_host(view->report, view->process));
	json_number(json, "rank", rank ? (double)rank->number : NAN);
	json_number(json, "job_size", rank && rank->count ? (double)rank->count : NAN);
	json_job(json, view->process->job);
}

static void put_metrics(struct json_writer *json, const GArray *rows)
{
	json_open(json, "metrics", "{");
	for (guint i = 0; i < rows->len; i++) {
		const struct metric_value *value = &g_array_index(rows, struct page_row, i).value;

		json_open(json, value->name, "{");
		if (value->text) {
			json_string(json, "text", value->text);
		} else if (value->absence) {
			json_string(json, "absent", value->absence);
		} else {
			json_number(json, "value", value->value);
			json_string(json, "unit", value->unit);
			if (value->is_borrowed)
				json_flag(json, "borrowed", true);
		}
		json_close(json, "}");
	}
	json_close(json, "}");
}

void json_put_kernel(struct json_writer *json, struct code_json *code,
		     const struct launch_reader *reader)
{
	const struct kernel_view *view = &reader->view;
	const Acu__Kernel *kernel = view->kernel;

	json_open(json, NULL, "\n{");
	json_count(json, "id", kernel->id);
	json_string(json, "name", view->function->name);
	json_string(json, "demangled", view->function->demangled);
	json_string(json, "mangled", view->function->mangled);
	put_process(json, view);
	json_count(json, "device", view->device->record->index);
	json_count(json, "context", kernel->context);
	json_count(json, "stream", kernel->stream);
	json_shape(json, "grid", kernel->grid, kernel->n_grid);
	json_shape(json, "block", kernel->block, kernel->n_block);
	put_workload(json, kernel->unit, kernel->kernel_count);
	json_count(json, "passes", kernel->passes);
	json_count(json, "source_launches", MAX(kernel->source_launches, 1));
	if (kernel->variant)
		json_count(json, "variant", kernel->variant + 1);
	if (kernel->undisturbed_ns)
		json_count(json, "undisturbed_ns", kernel->undisturbed_ns);
	if (kernel->n_borrowed_columns)
		json_count(json, "identical_launch", kernel->identical_launch);
	json_flag(json, "under_mps", kernel->is_under_mps);
	put_ranges(json, kernel);
	put_caller(json, view->caller);
	put_metrics(json, g_array_index(reader->groups, struct page_group, 0).rows);
	series_page_put_json(json, kernel->series);
	details_put_advice(json, view, false);
	code_json_put_kernel(code, json, view);
	json_close(json, "}");
}

static void put_ranks(struct json_writer *json, const char *key, const GArray *ranks)
{
	json_open(json, key, "[");
	for (guint i = 0; i < ranks->len; i++)
		json_count(json, NULL, g_array_index(ranks, uint32_t, i));
	json_close(json, "]");
}

static void put_coverage(struct json_writer *json, const struct summary *by_rank,
			 const struct summary_entry *entry)
{
	g_autoptr(GArray) lacking = rank_list_subtract(by_rank->ranks, entry->ranks);

	json_count(json, "rank_count", entry->ranks->len);
	put_ranks(json, "ranks_without", lacking);
	json_count(json, "fewest_invocations", entry->fewest_launches);
	json_count(json, "most_invocations", entry->most_launches);
}

static void put_summary_entry(struct json_writer *json, const struct summary *summary,
			      const struct summary_entry *entry)
{
	static const char *const keys[STATISTIC_COUNT] = { "minimum", "mean", "maximum" };
	const struct launch_shape *shape = &entry->shape;
	char extents[FORMATTED_BYTES];

	json_open(json, NULL, "\n{");
	json_string(json, "demangled", entry->name);
	json_string(json, "grid", format_shape(shape->grid, shape->n_grid, extents));
	json_string(json, "block", format_shape(shape->block, shape->n_block, extents));
	if (summary->ranks)
		put_coverage(json, summary, entry);
	else
		json_count(json, "device", entry->device);
	put_workload(json, shape->unit, shape->kernel_count);
	if (shape->thread_count)
		json_count(json, "threads", shape->thread_count);
	if (shape->variant)
		json_count(json, "variant", shape->variant + 1);
	json_count(json, "invocations", entry->launch_count);
	json_count(json, "combined_invocations", entry->combined_count);
	json_open(json, "metrics", "{");
	for (guint i = 0; i < entry->rows->len; i++) {
		const struct summary_row *row = &g_array_index(entry->rows, struct summary_row, i);

		json_open(json, row->name, "{");
		json_count(json, "count", row->count);
		json_string(json, row->count ? "unit" : "absent",
			    row->count ? row->unit : row->absence);
		for (enum statistic statistic = 0; row->count && statistic < STATISTIC_COUNT;
		     statistic++)
			json_number(json, keys[statistic], summary_value(row, statistic).value);
		if (summary->ranks && row->count) {
			json_count(json, "minimum_rank", row->minimum_rank);
			json_count(json, "maximum_rank", row->maximum_rank);
		}
		json_close(json, "}");
	}
	json_close(json, "}}");
}

void json_put_summary(struct json_writer *json, const struct summary *summary)
{
	if (summary->ranks)
		put_ranks(json, "ranks", summary->ranks);
	json_open(json, summary->ranks ? "spread" : "summary", "[");
	for (guint i = 0; i < summary->entries->len; i++)
		put_summary_entry(json, summary, summary->entries->pdata[i]);
	json_close(json, "\n]");
}
