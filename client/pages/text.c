/* The details and raw pages, in the column layout that scripts written for the vendor's acu read.
 */
#include <inttypes.h>

#include "client/filters/range_expression.h"
#include "client/pages/format.h"
#include "client/pages/printer.h"
#include "client/printable.h"
#include "client/table.h"

#define INDENT "    "
#define FIRST_NUMBER_COLUMN 2

struct text_printer {
	struct printer printer;
	/* The process of the last kernel, or NULL. */
	const Acu__Process *process;
};

static void append_line(GString *text, const char *caption, const char *content)
{
	if (!content || !*content)
		return;
	printable_append(g_string_append(g_string_append(text, INDENT), caption), content);
	g_string_append_c(text, '\n');
}

static void append_table(GString *text, const struct page_group *group)
{
	char number[FORMATTED_BYTES];
	struct table table;

	table_init(&table, (const char *[]){ "Metric Name", "Metric Unit", "Metric Value", NULL },
		   FIRST_NUMBER_COLUMN);
	for (guint i = 0; i < group->rows->len; i++) {
		const struct page_row *row = &g_array_index(group->rows, struct page_row, i);

		if (row->value.absence)
			continue;
		table_add(&table, row->label);
		table_add(&table, row->value.unit);
		table_add(&table, format_value(&row->value, number));
	}
	if (table_has_rows(&table))
		append_line(text, "Table: ", group->subtitle);
	table_finish(&table, text, INDENT);
}

static void append_section(GString *text, const struct page_group *groups, size_t count)
{
	g_autofree char *absences = page_describe_absences(groups, count);

	append_line(text, "Section: ", groups->title);
	for (size_t i = 0; i < count; i++)
		append_table(text, &groups[i]);
	append_line(text, "Not measured: ", absences);
	g_string_append_c(text, '\n');
}

static void append_heading(GString *text, const char *name, const char *grid, const char *block,
			   uint32_t device)
{
	printable_append(g_string_append(text, "  "), name);
	g_string_append_printf(text, " %sx%s, Device %u\n", grid, block, device);
}

static void print_kernel(struct printer *base, GString *text, const struct kernel_view *view,
			 const GArray *groups)
{
	struct text_printer *printer = (struct text_printer *)base;
	const Acu__Kernel *kernel = view->kernel;
	char grid[FORMATTED_BYTES], block[FORMATTED_BYTES], remark[FORMATTED_BYTES];

	if (printer->process != view->process) {
		g_string_append_printf(text, "[%u] ", view->process->pid);
		printable_append(text, view->process->name);
		printable_append(g_string_append_c(text, '@'), view->session->host);
		g_string_append_c(text, '\n');
	}
	printer->process = view->process;
	append_heading(
		text, view->function->demangled, format_shape(kernel->grid, kernel->n_grid, grid),
		format_shape(kernel->block, kernel->n_block, block), view->device->record->index);
	append_line(text,
		    "Workload: ", format_workload(kernel->unit, kernel->kernel_count, remark));
	append_line(text, "Built from: ", format_sources(kernel, remark));
	for (size_t i = 0; i < kernel->n_ranges; i++) {
		g_autofree char *range = range_expression_for(kernel->ranges[i]);

		append_line(text, "Range: ", range);
	}
	for (size_t first = 0, count; first < groups->len; first += count) {
		count = page_section_length(groups, first);
		append_section(text, &g_array_index(groups, struct page_group, first), count);
	}
}

static void end_report(struct printer *base, GString *text, const struct report *report)
{
	(void)text, (void)report;
	((struct text_printer *)base)->process = NULL;
}

/* Returns the first row of the next section. */
static guint append_summary_section(GString *text, const GArray *rows, guint first)
{
	const char *section = g_array_index(rows, struct summary_row, first).section;
	g_autoptr(GArray) shown = g_array_new(false, false, sizeof(struct page_row));
	char number[FORMATTED_BYTES];
	struct table table;

	table_init(&table,
		   (const char *[]){ "Metric Name", "Metric Unit", "Minimum", "Mean", "Maximum",
				     NULL },
		   FIRST_NUMBER_COLUMN);
	for (;
	     first < rows->len && g_array_index(rows, struct summary_row, first).section == section;
	     first++) {
		const struct summary_row *row = &g_array_index(rows, struct summary_row, first);

		g_array_append_vals(
			shown, &(struct page_row){ row->label, summary_value(row, STATISTIC_MEAN) },
			1);
		if (!row->count)
			continue;
		table_add(&table, row->label);
		table_add(&table, row->unit);
		for (enum statistic statistic = 0; statistic < STATISTIC_COUNT; statistic++) {
			struct metric_value value = summary_value(row, statistic);

			table_add(&table, format_value(&value, number));
		}
	}

	g_autofree char *absences =
		page_describe_absences(&(struct page_group){ .rows = shown }, 1);
	append_line(text, "Section: ", section);
	table_finish(&table, text, INDENT);
	append_line(text, "Not measured: ", absences);
	g_string_append_c(text, '\n');
	return first;
}

static void finish(struct printer *printer, GString *text, const struct summary *summary)
{
	for (guint i = 0; summary && i < summary->entries->len; i++) {
		const struct summary_entry *entry = summary->entries->pdata[i];
		char workload[FORMATTED_BYTES];

		append_heading(text, entry->name, entry->grid, entry->block, entry->device);
		g_string_append_printf(text, INDENT "Invocations: %" PRIu64 "\n",
				       entry->launch_count);
		append_line(text, "Workload: ",
			    format_workload(entry->unit, entry->kernel_count, workload));
		if (entry->combined_count)
			g_string_append_printf(text,
					       INDENT "Built from: several launches, in %" PRIu64
						      " of these\n",
					       entry->combined_count);
		for (guint row = 0; row < entry->rows->len;)
			row = append_summary_section(text, entry->rows, row);
	}
	g_free(printer);
}

struct printer *text_printer_create(void)
{
	struct text_printer *printer = g_new0(struct text_printer, 1);

	printer->printer = (struct printer){ .print_kernel = print_kernel,
					     .end_report = end_report,
					     .finish = finish };
	return &printer->printer;
}
