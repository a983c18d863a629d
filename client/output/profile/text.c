/* The details and raw pages, in the column layout that scripts written for the vendor's acu read.
 */

#include "client/cli/range_expression.h"
#include "client/format/format.h"
#include "client/output/profile/details.h"
#include "client/output/profile/printer.h"
#include "client/output/profile/source_page.h"
#include "client/output/profile/summary_page.h"
#include "proto/text/printable.h"

struct text_printer {
	struct printer printer;
	enum page page;
	/* The process of the last kernel, or NULL. */
	const Acu__Process *process;
};

static void append_process(GString *text, const struct kernel_view *view)
{
	char rank[FORMATTED_BYTES];

	g_string_append_printf(text, "[%u] ", view->process->pid);
	printable_append(text, view->process->name);
	printable_append(g_string_append_c(text, '@'), report_host(view->report, view->process));
	if (view->process->rank)
		g_string_append_printf(text, " (rank %s)", format_rank(view->process->rank, rank));
	g_string_append_c(text, '\n');
}

static void print_kernel(struct printer *base, GString *text, const struct kernel_view *view,
			 const GArray *groups)
{
	struct text_printer *printer = (struct text_printer *)base;
	const Acu__Kernel *kernel = view->kernel;
	const struct launch_shape shape = launch_shape_of_kernel(kernel);
	char remark[FORMATTED_BYTES];

	if (printer->process != view->process)
		append_process(text, view);
	printer->process = view->process;
	printable_append(g_string_append(text, "  "), view->function->demangled);
	g_string_append_printf(text, " %s, Device %u\n", launch_shape_format(&shape, remark),
			       view->device->record->index);
	format_append_line(
		text, "Workload: ", format_workload(kernel->unit, kernel->kernel_count, remark));
	format_append_line(text, "Built from: ", format_sources(kernel, remark));
	format_append_line(text, "Shared with: ", format_sharing(kernel));
	for (size_t i = 0; i < kernel->n_ranges; i++) {
		g_autofree char *range = range_expression_for(kernel->ranges[i]);

		format_append_line(text, "Range: ", range);
	}
	if (printer->page == PAGE_SOURCE)
		source_page_append(text, view);
	else
		details_append(text, NULL, view, groups);
}

static void end_report(struct printer *base, GString *text, const struct report *report)
{
	(void)text, (void)report;
	((struct text_printer *)base)->process = NULL;
}

static void finish(struct printer *printer, GString *text, const struct summary *summary)
{
	(void)printer;
	if (summary)
		summary_page_append_text(text, summary);
}

struct printer *text_printer_create(enum page page)
{
	struct text_printer *printer = g_new0(struct text_printer, 1);

	printer->printer = (struct printer){ .print_kernel = print_kernel,
					     .end_report = end_report,
					     .finish = finish };
	printer->page = page;
	return &printer->printer;
}
