/* The details and raw pages, in the column layout that scripts written for the vendor's acu read.
 */

#include "client/cli/range_expression.h"
#include "client/format/format.h"
#include "client/output/profile/details.h"
#include "client/output/profile/printer.h"
#include "client/output/profile/series_page.h"
#include "client/output/profile/source_page.h"
#include "client/report/caller.h"
#include "proto/text/printable.h"

static void append_process(GString *text, const struct kernel_view *view)
{
	g_autofree char *job = format_job(view->process->job);
	char rank[FORMATTED_BYTES];

	g_string_append_printf(text, "[%u] ", view->process->pid);
	printable_append(text, view->process->name);
	printable_append(g_string_append_c(text, '@'), report_host(view->report, view->process));
	if (view->process->rank)
		g_string_append_printf(text, " (rank %s)", format_rank(view->process->rank, rank));
	if (job)
		printable_append(g_string_append(text, " in "), job);
	g_string_append_c(text, '\n');
}

void text_append_kernel(GString *text, const struct launch_reader *reader,
			const Acu__Process *previous)
{
	const struct kernel_view *view = &reader->view;
	const Acu__Kernel *kernel = view->kernel;
	const struct launch_shape shape = launch_shape_of_kernel(kernel);
	g_autofree char *caller = reader->prints_callers ? caller_describe(view->caller) : NULL;
	char remark[FORMATTED_BYTES];

	if (view->process != previous)
		append_process(text, view);
	printable_append(g_string_append(text, "  "), view->function->demangled);
	g_string_append_printf(text, " %s, Device %u\n", launch_shape_format(&shape, remark),
			       view->device->record->index);
	format_append_line(
		text, "Workload: ", format_workload(kernel->unit, kernel->kernel_count, remark));
	format_append_line(text, "Built from: ", format_sources(kernel, remark));
	format_append_line(text, "Shared with: ", format_sharing(kernel));
	format_append_line(text, "Launched by: ", caller);
	for (size_t i = 0; i < kernel->n_ranges; i++) {
		g_autofree char *range = range_expression_for(kernel->ranges[i]);

		format_append_line(text, "Range: ", range);
	}
	if (reader->page == PAGE_SOURCE)
		source_page_append(text, view);
	else if (reader->page == PAGE_SERIES)
		series_page_append(text, view);
	else
		details_append(text, NULL, view, reader->groups);
}
