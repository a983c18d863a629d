/* CSV in the vendor's two layouts: a row for each metric, or on the raw page one for each launch.
 */
#include "client/analysis/profile/rank_list.h"
#include "client/base/name_list.h"
#include "client/format/csv_field.h"
#include "client/format/format.h"
#include "client/output/profile/advice_output.h"
#include "client/output/profile/code_tables.h"
#include "client/output/profile/printer.h"
#include "proto/protocol.h"

#define LAUNCH_HEADINGS                                                                           \
	"\"ID\",\"Process ID\",\"Process Name\",\"Host Name\",\"Kernel Name\","                   \
	"\"Kernel Mangled Name\",\"Context\",\"Stream\",\"Block Size\",\"Grid Size\",\"Device\"," \
	"\"CC\""
#define LONG_HEADINGS                                                                       \
	",\"Section Name\",\"Metric Name\",\"Metric Unit\",\"Metric Value\",\"Rule Name\"," \
	"\"Rule Type\",\"Rule Description\"\n"
#define WIDE_HEADINGS ",\"Workload\",\"Built From\",\"Shared With\",\"Rank\",\"Not Measured\"\n"
#define SUMMARY_HEADINGS                                                                     \
	"\"Kernel Name\",\"Block Size\",\"Grid Size\",\"Device\",\"Invocations\","           \
	"\"Section Name\",\"Metric Name\",\"Metric Unit\",\"Minimum\",\"Mean\",\"Maximum\"," \
	"\"Workload\",\"Combined Invocations\",\"Not Measured\"\n"
#define SPREAD_HEADINGS                                                                      \
	"\"Kernel Name\",\"Block Size\",\"Grid Size\",\"Ranks\",\"Invocations\","            \
	"\"Section Name\",\"Metric Name\",\"Metric Unit\",\"Minimum\",\"Mean\",\"Maximum\"," \
	"\"Minimum Rank\",\"Maximum Rank\",\"Fewest Invocations\",\"Most Invocations\","     \
	"\"Ranks Without\",\"Workload\",\"Combined Invocations\",\"Not Measured\"\n"

struct csv_printer {
	struct printer printer;
	bool has_headings;
	/* For the wide layout: the metrics that any launch has a value for. Sorted with the
	 * headings. */
	GPtrArray *columns;
	GHashTable *known_columns;
};

static void append_launch(GString *line, const struct kernel_view *view)
{
	const Acu__Kernel *kernel = view->kernel;
	struct metric_value major = kernel_value(view, ATTRIBUTE_PREFIX "compute_capability_major");
	struct metric_value minor = kernel_value(view, ATTRIBUTE_PREFIX "compute_capability_minor");
	char shape[FORMATTED_BYTES];

	csv_field_count(line, kernel->id);
	csv_field_count(line, view->process->pid);
	csv_field_text(line, view->process->name);
	csv_field_text(line, kernel_host(view));
	csv_field_text(line, view->function->demangled);
	csv_field_text(line, view->function->mangled);
	csv_field_count(line, kernel->context);
	csv_field_count(line, kernel->stream);
	csv_field_text(line, format_shape(kernel->block, kernel->n_block, shape));
	csv_field_text(line, format_shape(kernel->grid, kernel->n_grid, shape));
	g_string_append_printf(line, ",\"%u\",\"", view->device->record->index);
	if (!major.absence && !minor.absence)
		g_string_append_printf(line, "%.0f.%.0f", major.value, minor.value);
	g_string_append_c(line, '"');
}

static void append_headings_once(struct csv_printer *printer, GString *text)
{
	if (printer->has_headings)
		return;
	printer->has_headings = true;
	g_string_append(text, LAUNCH_HEADINGS);
	if (!printer->printer.scan_kernel) {
		g_string_append(text, LONG_HEADINGS);
		return;
	}
	name_list_sort(printer->columns);
	for (guint i = 0; i < printer->columns->len; i++)
		csv_field_text(text, printer->columns->pdata[i]);
	g_string_append(text, WIDE_HEADINGS);
}

static void append_remark(GString *text, const char *launch, const char *rule, const char *remark)
{
	csv_append_rule(text, launch, "", rule, "INF", remark);
}

static void append_long_section(GString *text, const char *launch, const struct kernel_view *view,
				const struct page_group *groups, size_t count)
{
	g_autofree char *absences = page_describe_absences(groups, count);

	for (const struct page_group *group = groups; group < groups + count; group++)
		for (guint i = 0; i < group->rows->len; i++)
			csv_append_metric(text, launch, group->title,
					  &g_array_index(group->rows, struct page_row, i));
	code_tables_append(text, launch, view, groups->section, &absences);
	csv_append_rule(text, launch, groups->title, "NotMeasured", "INF", absences);
}

static void print_long(struct printer *base, GString *text, const struct kernel_view *view,
		       const GArray *groups)
{
	const Acu__Kernel *kernel = view->kernel;
	g_autoptr(GString) launch = g_string_new(NULL);
	char remark[FORMATTED_BYTES];

	append_headings_once((struct csv_printer *)base, text);
	append_launch(launch, view);
	append_remark(text, launch->str, "Rank", format_rank(view->process->rank, remark));
	append_remark(text, launch->str, "Workload",
		      format_workload(kernel->unit, kernel->kernel_count, remark));
	append_remark(text, launch->str, "BuiltFrom", format_sources(kernel, remark));
	append_remark(text, launch->str, "SharedWith", format_sharing(kernel));
	for (size_t first = 0, count; first < groups->len; first += count) {
		count = page_section_length(groups, first);
		append_long_section(text, launch->str, view,
				    &g_array_index(groups, struct page_group, first), count);
	}
	advice_append_csv(text, launch->str, view->advice);
}

static void scan_wide(struct printer *base, const GArray *groups)
{
	struct csv_printer *printer = (struct csv_printer *)base;
	const GArray *rows = g_array_index(groups, struct page_group, 0).rows;

	for (guint i = 0; i < rows->len; i++) {
		const struct metric_value *value = &g_array_index(rows, struct page_row, i).value;

		if (!value->absence &&
		    !g_hash_table_contains(printer->known_columns, value->name)) {
			g_ptr_array_add(printer->columns, g_strdup(value->name));
			g_hash_table_add(printer->known_columns,
					 printer->columns->pdata[printer->columns->len - 1]);
		}
	}
}

static void print_wide(struct printer *base, GString *text, const struct kernel_view *view,
		       const GArray *groups)
{
	struct csv_printer *printer = (struct csv_printer *)base;
	const struct page_group *group = &g_array_index(groups, struct page_group, 0);
	const struct page_row *rows = (const struct page_row *)group->rows->data;
	g_autofree char *absences = page_describe_absences(group, 1);
	const Acu__Rank *rank = view->process->rank;
	char remark[FORMATTED_BYTES];
	guint next = 0;

	append_headings_once(printer, text);
	append_launch(text, view);

	/* The rows are sorted by name too. */
	for (guint i = 0; i < printer->columns->len; i++) {
		int order = -1;

		while (next < group->rows->len &&
		       (order = strcmp(rows[next].label, printer->columns->pdata[i])) < 0)
			next++;
		csv_field_value(text, order ? NULL : &rows[next].value);
	}
	csv_field_text(text,
		       format_workload(view->kernel->unit, view->kernel->kernel_count, remark));
	csv_field_text(text, format_sources(view->kernel, remark));
	csv_field_text(text, format_sharing(view->kernel));
	csv_field_count_if(text, rank, rank ? rank->number : 0);
	csv_field_text(text, absences);
	g_string_append_c(text, '\n');
}

static char *format_lacking_ranks(const struct summary *by_rank, const struct summary_entry *entry)
{
	g_autoptr(GArray) lacking = rank_list_subtract(by_rank->ranks, entry->ranks);

	return rank_list_format(lacking);
}

static void append_summary(GString *text, const struct summary *summary,
			   const struct summary_entry *entry)
{
	g_autofree char *lacking = summary->ranks ? format_lacking_ranks(summary, entry) : NULL;
	const struct launch_shape *shape = &entry->shape;
	char field[FORMATTED_BYTES];

	for (guint i = 0; i < entry->rows->len; i++) {
		const struct summary_row *row = &g_array_index(entry->rows, struct summary_row, i);

		csv_field_text(text, entry->name);
		csv_field_text(text, format_shape(shape->block, shape->n_block, field));
		csv_field_text(text, format_shape(shape->grid, shape->n_grid, field));
		csv_field_count(text, summary->ranks ? row->count : entry->device);
		csv_field_count(text, summary->ranks ? entry->launch_count : row->count);
		csv_field_text(text, row->section);
		csv_field_text(text, row->label);
		csv_field_text(text, row->unit);
		for (enum statistic statistic = 0; statistic < STATISTIC_COUNT; statistic++) {
			struct metric_value value = summary_value(row, statistic);

			csv_field_value(text, &value);
		}
		if (summary->ranks) {
			csv_field_count_if(text, row->count, row->minimum_rank);
			csv_field_count_if(text, row->count, row->maximum_rank);
			csv_field_count(text, entry->fewest_launches);
			csv_field_count(text, entry->most_launches);
			csv_field_text(text, lacking);
		}
		csv_field_text(text, format_workload(shape->unit, shape->kernel_count, field));
		csv_field_count(text, entry->combined_count);
		csv_field_text(text, row->absence);
		g_string_append_c(text, '\n');
	}
}

static void finish(struct printer *base, GString *text, const struct summary *summary)
{
	struct csv_printer *printer = (struct csv_printer *)base;

	if (summary)
		g_string_append(text, summary->ranks ? SPREAD_HEADINGS : SUMMARY_HEADINGS);
	else
		append_headings_once(printer, text);
	for (guint i = 0; summary && i < summary->entries->len; i++)
		append_summary(text, summary, summary->entries->pdata[i]);
	g_hash_table_unref(printer->known_columns);
	g_ptr_array_unref(printer->columns);
	g_free(printer);
}

struct printer *csv_printer_create(enum page page, bool is_for_summary)
{
	struct csv_printer *printer = g_new0(struct csv_printer, 1);
	bool is_wide = page == PAGE_RAW && !is_for_summary;

	printer->printer = (struct printer){ .scan_kernel = is_wide ? scan_wide : NULL,
					     .print_kernel = is_wide ? print_wide : print_long,
					     .finish = finish };
	printer->columns = name_list_create();
	printer->known_columns = g_hash_table_new(g_str_hash, g_str_equal);
	return &printer->printer;
}
