/* CSV in the vendor's two layouts: a row for each metric, or on the raw page one for each launch.
 */
#include "client/base/name_list.h"
#include "client/base/notice.h"
#include "client/format/format.h"
#include "client/format/table.h"
#include "client/output/profile/details.h"
#include "client/output/profile/printer.h"
#include "client/output/profile/series_page.h"
#include "client/output/profile/source_page.h"
#include "proto/protocol.h"

static const struct column launch_columns[] = {
	CSV_COLUMN("ID"),        CSV_COLUMN("Process ID"),  CSV_COLUMN("Process Name"),
	CSV_COLUMN("Host Name"), CSV_COLUMN("Kernel Name"), CSV_COLUMN("Kernel Mangled Name"),
	CSV_COLUMN("Context"),   CSV_COLUMN("Stream"),      CSV_COLUMN("Block Size"),
	CSV_COLUMN("Grid Size"), CSV_COLUMN("Device"),      CSV_COLUMN("CC"),
};

/* In the wide layout they follow the metrics. */
static const struct column remark_columns[] = {
	CSV_COLUMN("Workload"), CSV_COLUMN("Built From"),   CSV_COLUMN("Shared With"),
	CSV_COLUMN("Rank"),     CSV_COLUMN("Not Measured"),
};

static void append_launch(GString *line, const struct kernel_view *view)
{
	const Acu__Kernel *kernel = view->kernel;
	struct metric_value major = kernel_value(view, ATTRIBUTE_PREFIX "compute_capability_major");
	struct metric_value minor = kernel_value(view, ATTRIBUTE_PREFIX "compute_capability_minor");
	char capability[2 * FORMATTED_BYTES];
	const struct cell cells[COUNT_OF(launch_columns)] = {
		COUNT_CELL(kernel->id),
		COUNT_CELL(view->process->pid),
		TEXT_CELL(view->process->name),
		TEXT_CELL(report_host(view->report, view->process)),
		TEXT_CELL(view->function->demangled),
		TEXT_CELL(view->function->mangled),
		COUNT_CELL(kernel->context),
		COUNT_CELL(kernel->stream),
		SHAPE_CELL(kernel, block),
		SHAPE_CELL(kernel, grid),
		COUNT_CELL(view->device->record->index),
		TEXT_IF(!major.absence && !minor.absence, capability),
	};

	snprintf(capability, sizeof(capability), "%.0f.%.0f", major.value, minor.value);
	table_add_part(&CSV_TABLE(line, launch_columns), cells);
}

/* Without a cell, it is the heading. */
static void append_metric(GString *line, const char *name, const struct cell *cell)
{
	const struct column column[] = { CSV_COLUMN(name) };

	table_add_part(&CSV_TABLE(line, column), cell);
}

static void print_long(GString *text, const struct kernel_view *view, const GArray *groups)
{
	const Acu__Kernel *kernel = view->kernel;
	g_autoptr(GString) launch = g_string_new(NULL);
	char remark[FORMATTED_BYTES];

	append_launch(launch, view);
	details_append_csv_remark(text, launch->str, "Rank",
				  format_rank(view->process->rank, remark));
	details_append_csv_remark(text, launch->str, "Workload",
				  format_workload(kernel->unit, kernel->kernel_count, remark));
	details_append_csv_remark(text, launch->str, "BuiltFrom", format_sources(kernel, remark));
	details_append_csv_remark(text, launch->str, "SharedWith", format_sharing(kernel));
	details_append(text, launch->str, view, groups);
}

/* The metrics that have values, in order. */
static GPtrArray *find_columns(struct launch_reader *scan)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	GPtrArray *columns = name_list_create();

	notice_mute(true);
	while (launch_reader_next_report(scan))
		while (launch_reader_next(scan)) {
			const GArray *rows = g_array_index(scan->groups, struct page_group, 0).rows;

			for (guint i = 0; i < rows->len; i++) {
				const struct metric_value *value =
					&g_array_index(rows, struct page_row, i).value;

				if ((!value->absence || value->text) &&
				    !g_hash_table_contains(seen, value->name)) {
					g_ptr_array_add(columns, g_strdup(value->name));
					g_hash_table_add(seen, columns->pdata[columns->len - 1]);
				}
			}
		}
	notice_mute(false);
	name_list_sort(columns);
	return columns;
}

static void print_wide(GString *text, const struct kernel_view *view, const GArray *groups,
		       const GPtrArray *columns)
{
	const struct page_group *group = &g_array_index(groups, struct page_group, 0);
	const struct page_row *rows = (const struct page_row *)group->rows->data;
	g_autofree char *absences = page_describe_absent_rows(rows, group->rows->len);
	const Acu__Rank *rank = view->process->rank;
	char workload[FORMATTED_BYTES], sources[FORMATTED_BYTES];
	guint next = 0;

	append_launch(text, view);

	/* The rows are sorted by name too. */
	for (guint i = 0; i < columns->len; i++) {
		int order = -1;

		while (next < group->rows->len &&
		       (order = strcmp(rows[next].label, columns->pdata[i])) < 0)
			next++;
		append_metric(text, columns->pdata[i],
			      (struct cell[]){ order ? (struct cell){ .kind = CELL_NONE }
						     : METRIC_CELL(&rows[next].value) });
	}

	const struct cell remarks[COUNT_OF(remark_columns)] = {
		TEXT_CELL(
			format_workload(view->kernel->unit, view->kernel->kernel_count, workload)),
		TEXT_CELL(format_sources(view->kernel, sources)),
		TEXT_CELL(format_sharing(view->kernel)),
		COUNT_IF(rank, rank->number),
		TEXT_CELL(absences),
	};
	table_add(&CSV_TABLE(text, remark_columns), remarks);
}

GPtrArray *csv_begin(GString *text, struct launch_reader scan)
{
	GPtrArray *columns = scan.page == PAGE_RAW ? find_columns(&scan) : NULL;

	if (scan.page == PAGE_SOURCE || scan.page == PAGE_SERIES) {
		(scan.page == PAGE_SOURCE ? source_page_append_csv_headings
					  : series_page_append_csv_headings)(text);
		return NULL;
	}
	table_add_part(&CSV_TABLE(text, launch_columns), NULL);
	for (guint i = 0; columns && i < columns->len; i++)
		append_metric(text, columns->pdata[i], NULL);
	if (columns)
		table_begin(&CSV_TABLE(text, remark_columns));
	else
		details_append_csv_headings(text);
	return columns;
}

void csv_append_kernel(GString *text, const struct launch_reader *reader, const GPtrArray *columns)
{
	if (reader->page == PAGE_SOURCE)
		source_page_append_csv(text, &reader->view);
	else if (reader->page == PAGE_SERIES)
		series_page_append_csv(text, &reader->view);
	else if (columns)
		print_wide(text, &reader->view, reader->groups, columns);
	else
		print_long(text, &reader->view, reader->groups);
}
