/* The details and raw pages, in the column layout that scripts written for the vendor's acu read.
 */
#include <inttypes.h>

#include "client/analysis/profile/rank_list.h"
#include "client/cli/range_expression.h"
#include "client/format/format.h"
#include "client/format/table.h"
#include "client/output/profile/advice_output.h"
#include "client/output/profile/code_tables.h"
#include "client/output/profile/printer.h"
#include "client/output/profile/source_page.h"
#include "proto/text/printable.h"

#define FIRST_NUMBER_COLUMN 2

struct text_printer {
	struct printer printer;
	enum page page;
	/* The process of the last kernel, or NULL. */
	const Acu__Process *process;
};

static void append_section(GString *text, const struct kernel_view *view,
			   const struct page_group *groups, size_t count)
{
	g_autofree char *absences = page_describe_absences(groups, count);

	format_append_line(text, "Section: ", groups->title);
	for (size_t i = 0; i < count; i++)
		page_append_table(text, groups[i].subtitle, (struct page_row *)groups[i].rows->data,
				  groups[i].rows->len);
	code_tables_append(text, NULL, view, groups->section, &absences);
	format_append_line(text, "Not measured: ", absences);
	g_string_append_c(text, '\n');
}

static void append_name(GString *text, const char *name, struct launch_shape shape)
{
	char extents[FORMATTED_BYTES];

	printable_append(g_string_append(text, "  "), name);
	g_string_append_printf(text, " %s", launch_shape_format(&shape, extents));
}

static void append_process(GString *text, const struct kernel_view *view)
{
	char rank[FORMATTED_BYTES];

	g_string_append_printf(text, "[%u] ", view->process->pid);
	printable_append(text, view->process->name);
	printable_append(g_string_append_c(text, '@'), kernel_host(view));
	if (view->process->rank)
		g_string_append_printf(text, " (rank %s)", format_rank(view->process->rank, rank));
	g_string_append_c(text, '\n');
}

static void print_kernel(struct printer *base, GString *text, const struct kernel_view *view,
			 const GArray *groups)
{
	struct text_printer *printer = (struct text_printer *)base;
	const Acu__Kernel *kernel = view->kernel;
	char remark[FORMATTED_BYTES];

	if (printer->process != view->process)
		append_process(text, view);
	printer->process = view->process;
	append_name(text, view->function->demangled, launch_shape_of_kernel(kernel));
	g_string_append_printf(text, ", Device %u\n", view->device->record->index);
	format_append_line(
		text, "Workload: ", format_workload(kernel->unit, kernel->kernel_count, remark));
	format_append_line(text, "Built from: ", format_sources(kernel, remark));
	format_append_line(text, "Shared with: ", format_sharing(kernel));
	for (size_t i = 0; i < kernel->n_ranges; i++) {
		g_autofree char *range = range_expression_for(kernel->ranges[i]);

		format_append_line(text, "Range: ", range);
	}
	if (printer->page == PAGE_SOURCE) {
		source_page_append(text, view);
		return;
	}
	for (size_t first = 0, count; first < groups->len; first += count) {
		count = page_section_length(groups, first);
		append_section(text, view, &g_array_index(groups, struct page_group, first), count);
	}
	advice_append_text(text, view->advice);
}

static void end_report(struct printer *base, GString *text, const struct report *report)
{
	(void)text, (void)report;
	((struct text_printer *)base)->process = NULL;
}

static void start_statistics(struct table *table, const char *subject, bool is_by_rank)
{
	const char *plain[] = { subject, "Metric Unit", "Minimum", "Mean", "Maximum", NULL };
	const char *by_rank[] = { subject,    "Metric Unit", "Minimum", "Mean", "Maximum",
				  "Min Rank", "Max Rank",    "Ranks",   NULL };

	table_init(table, is_by_rank ? by_rank : plain, FIRST_NUMBER_COLUMN);
}

static void add_statistics(struct table *table, const char *subject, const struct summary_row *row,
			   bool is_by_rank)
{
	char number[FORMATTED_BYTES];

	if (!row->count)
		return;
	table_add(table, subject);
	table_add(table, row->unit);
	for (enum statistic statistic = 0; statistic < STATISTIC_COUNT; statistic++) {
		struct metric_value value = summary_value(row, statistic);

		table_add(table, format_value(&value, number));
	}
	if (!is_by_rank)
		return;
	table_add_formatted(table, "%u", row->minimum_rank);
	table_add_formatted(table, "%u", row->maximum_rank);
	table_add_formatted(table, "%" PRIu64, row->count);
}

/* Returns the first row of the next section. */
static guint append_summary_section(GString *text, const GArray *rows, guint first, bool is_by_rank)
{
	const char *section = g_array_index(rows, struct summary_row, first).section;
	g_autoptr(GArray) shown = g_array_new(false, false, sizeof(struct page_row));
	struct table table;

	start_statistics(&table, "Metric Name", is_by_rank);
	for (;
	     first < rows->len && g_array_index(rows, struct summary_row, first).section == section;
	     first++) {
		const struct summary_row *row = &g_array_index(rows, struct summary_row, first);

		g_array_append_vals(
			shown, &(struct page_row){ row->label, summary_value(row, STATISTIC_MEAN) },
			1);
		add_statistics(&table, row->label, row, is_by_rank);
	}

	g_autofree char *absences =
		page_describe_absent_rows((struct page_row *)shown->data, shown->len);
	format_append_line(text, "Section: ", section);
	table_finish(&table, text, INDENT);
	format_append_line(text, "Not measured: ", absences);
	g_string_append_c(text, '\n');
	return first;
}

static void append_rank_summary_heading(GString *text, const struct summary_entry *entry,
					const GArray *all_ranks)
{
	g_autoptr(GArray) lacking = rank_list_subtract(all_ranks, entry->ranks);
	g_autofree char *lacking_text = rank_list_format(lacking);

	g_string_append_printf(text, ", %u of %u ranks\n", entry->ranks->len, all_ranks->len);
	g_string_append_printf(text, INDENT "Invocations: %" PRIu64 ", %" PRIu64,
			       entry->launch_count, entry->fewest_launches);
	if (entry->most_launches > entry->fewest_launches)
		g_string_append_printf(text, " to %" PRIu64, entry->most_launches);
	g_string_append(text, " for each rank\n");
	format_append_line(text, "Ranks without it: ", lacking_text);
}

static void finish(struct printer *printer, GString *text, const struct summary *summary)
{
	for (guint i = 0; summary && i < summary->entries->len; i++) {
		const struct summary_entry *entry = summary->entries->pdata[i];
		char workload[FORMATTED_BYTES];

		append_name(text, entry->name, entry->shape);
		if (summary->ranks)
			append_rank_summary_heading(text, entry, summary->ranks);
		else
			g_string_append_printf(text,
					       ", Device %u\n" INDENT "Invocations: %" PRIu64 "\n",
					       entry->device, entry->launch_count);
		format_append_line(
			text, "Workload: ",
			format_workload(entry->shape.unit, entry->shape.kernel_count, workload));
		if (entry->combined_count)
			g_string_append_printf(text,
					       INDENT "Built from: several launches, in %" PRIu64
						      " of these\n",
					       entry->combined_count);
		for (guint row = 0; row < entry->rows->len;)
			row = append_summary_section(text, entry->rows, row, summary->ranks);
	}
	g_free(printer);
}

void text_append_durations(GString *text, const struct summary *by_rank)
{
	struct table table;

	start_statistics(&table, "Kernel", true);
	for (guint i = 0; i < by_rank->entries->len; i++) {
		const struct summary_entry *entry = by_rank->entries->pdata[i];
		char shape[FORMATTED_BYTES];
		g_autofree char *subject = g_strdup_printf(
			entry->shape.unit == ACU__UNIT__KERNEL ? "%s %s" : "%s (%s)", entry->name,
			launch_shape_describe(&entry->shape, shape));

		add_statistics(&table, subject, &g_array_index(entry->rows, struct summary_row, 0),
			       true);
	}
	if (table_has_rows(&table))
		g_string_append_printf(text, "Each rank's mean duration, across %u ranks\n",
				       by_rank->ranks->len);
	table_finish(&table, text, "");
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
