#include "client/output/profile/summary_page.h"

#include <inttypes.h>

#include "client/analysis/profile/rank_summary.h"
#include "client/base/notice.h"
#include "client/format/table.h"
#include "proto/text/printable.h"

static const struct column all_columns[] = {
	CSV_COLUMN("Kernel Name"),
	CSV_COLUMN("Block Size"),
	CSV_COLUMN("Grid Size"),
	CSV_COLUMN("Ranks"),
	CSV_COLUMN("Invocations"),
	CSV_COLUMN("Section Name"),
	{ "Metric Name", .text_heading = "Metric Name" },
	{ "Metric Unit", .text_heading = "Metric Unit" },
	{ "Minimum", .text_heading = "Minimum", .is_number = true },
	{ "Mean", .text_heading = "Mean", .is_number = true },
	{ "Maximum", .text_heading = "Maximum", .is_number = true },
	{ "Minimum Rank", .text_heading = "Min Rank", .is_number = true },
	{ "Maximum Rank", .text_heading = "Max Rank", .is_number = true },
	NUMBER_COLUMN("Ranks"),
	CSV_COLUMN("Fewest Invocations"),
	CSV_COLUMN("Most Invocations"),
	CSV_COLUMN("Ranks Without"),
	CSV_COLUMN("Workload"),
	CSV_COLUMN("Combined Invocations"),
	CSV_COLUMN("Not Measured"),
};

/* Places in that list. */
enum {
	COLUMN_RANKS = 3,
	COLUMN_LABEL = 6,
	COLUMN_MINIMUM_RANK = 11,
	COLUMN_WORKLOAD = 17,
};

/* A summary that is not by rank has the device instead of what concerns ranks. */
static void choose_columns(struct column columns[COUNT_OF(all_columns)], bool is_by_rank)
{
	memcpy(columns, all_columns, sizeof(all_columns));
	if (is_by_rank)
		return;
	columns[COLUMN_RANKS].csv_heading = "Device";
	for (size_t i = COLUMN_MINIMUM_RANK; i < COLUMN_WORKLOAD; i++)
		columns[i] = (struct column){ 0 };
}

/* For g_free(). */
static char *format_lacking_ranks(const struct summary *summary, const struct summary_entry *entry)
{
	g_autoptr(GArray) lacking = rank_list_subtract(summary->ranks, entry->ranks);

	return rank_list_format(lacking);
}

/* The text has no row for a metric without values. `lacking` is only for CSV. */
static void add_row(struct table *table, const struct summary_entry *entry,
		    const struct summary_row *row, const char *label, const char *lacking)
{
	const struct metric_value values[] = { summary_value(row, STATISTIC_MINIMUM),
					       summary_value(row, STATISTIC_MEAN),
					       summary_value(row, STATISTIC_MAXIMUM) };
	const struct launch_shape *shape = &entry->shape;
	char workload[FORMATTED_BYTES];
	const struct cell cells[COUNT_OF(all_columns)] = {
		TEXT_CELL(entry->name),
		SHAPE_CELL(shape, block),
		SHAPE_CELL(shape, grid),
		COUNT_CELL(entry->ranks ? row->count : entry->device),
		COUNT_CELL(entry->ranks ? entry->launch_count : row->count),
		TEXT_CELL(row->section),
		TEXT_CELL(label),
		TEXT_CELL(row->unit),
		METRIC_CELL(&values[0]),
		METRIC_CELL(&values[1]),
		METRIC_CELL(&values[2]),
		COUNT_IF(row->count, row->minimum_rank),
		COUNT_IF(row->count, row->maximum_rank),
		COUNT_CELL(row->count),
		COUNT_CELL(entry->fewest_launches),
		COUNT_CELL(entry->most_launches),
		TEXT_CELL(lacking),
		TEXT_CELL(shape->thread_count || shape->variant
				  ? launch_shape_describe(shape, workload)
				  : format_workload(shape->unit, shape->kernel_count, workload)),
		COUNT_CELL(entry->combined_count),
		TEXT_CELL(row->absence),
	};

	if (row->count || table->format == OUTPUT_CSV)
		table_add(table, cells);
}

void summary_page_append_csv(GString *text, const struct summary *summary)
{
	struct column columns[COUNT_OF(all_columns)];
	struct table table = CSV_TABLE(text, columns);

	choose_columns(columns, summary->ranks);
	table_begin(&table);
	for (guint i = 0; i < summary->entries->len; i++) {
		const struct summary_entry *entry = summary->entries->pdata[i];
		const struct summary_row *rows = (struct summary_row *)entry->rows->data;
		g_autofree char *lacking =
			summary->ranks ? format_lacking_ranks(summary, entry) : NULL;

		for (guint j = 0; j < entry->rows->len; j++)
			add_row(&table, entry, &rows[j], rows[j].label, lacking);
	}
}

/* Returns the first row of the next section. */
static guint append_summary_section(GString *text, const struct summary_entry *entry, guint first)
{
	const GArray *rows = entry->rows;
	struct column columns[COUNT_OF(all_columns)];
	const char *section = g_array_index(rows, struct summary_row, first).section;
	g_autoptr(GArray) shown = g_array_new(false, false, sizeof(struct page_row));
	struct table table = TEXT_TABLE(text, columns);

	choose_columns(columns, entry->ranks);
	table_begin(&table);
	for (;
	     first < rows->len && g_array_index(rows, struct summary_row, first).section == section;
	     first++) {
		const struct summary_row *row = &g_array_index(rows, struct summary_row, first);

		g_array_append_vals(
			shown, &(struct page_row){ row->label, summary_value(row, STATISTIC_MEAN) },
			1);
		add_row(&table, entry, row, row->label, NULL);
	}

	g_autofree char *absences =
		page_describe_absent_rows((struct page_row *)shown->data, shown->len);
	format_append_line(text, "Section: ", section);
	table_end(&table, INDENT);
	g_autofree char *masked = notice_mask_metrics(absences);
	format_append_line(text, "Not measured: ", masked);
	g_string_append_c(text, '\n');
	return first;
}

static void append_rank_summary_heading(GString *text, const struct summary_entry *entry,
					const struct summary *summary)
{
	g_autofree char *lacking_text = format_lacking_ranks(summary, entry);

	g_string_append_printf(text, ", %u of %u ranks\n", entry->ranks->len, summary->ranks->len);
	g_string_append_printf(text, INDENT "Invocations: %" PRIu64 ", %" PRIu64,
			       entry->launch_count, entry->fewest_launches);
	if (entry->most_launches > entry->fewest_launches)
		g_string_append_printf(text, " to %" PRIu64, entry->most_launches);
	g_string_append(text, " for each rank\n");
	format_append_line(text, "Ranks without it: ", lacking_text);
}

void summary_page_append_text(GString *text, const struct summary *summary)
{
	for (guint i = 0; i < summary->entries->len; i++) {
		const struct summary_entry *entry = summary->entries->pdata[i];
		char shape[FORMATTED_BYTES], workload[FORMATTED_BYTES];

		printable_append(g_string_append(text, "  "), entry->name);
		g_string_append_printf(text, " %s", launch_shape_format(&entry->shape, shape));
		if (summary->ranks)
			append_rank_summary_heading(text, entry, summary);
		else
			g_string_append_printf(text,
					       ", Device %u\n" INDENT "Invocations: %" PRIu64 "\n",
					       entry->device, entry->launch_count);
		format_append_line(
			text, "Workload: ",
			format_workload(entry->shape.unit, entry->shape.kernel_count, workload));
		if (entry->shape.thread_count)
			g_string_append_printf(text, INDENT "Threads: %" PRIu64 "\n",
					       entry->shape.thread_count);
		if (entry->shape.variant)
			g_string_append_printf(text, INDENT "Variant: %" PRIu64 "\n",
					       entry->shape.variant + 1);
		if (entry->combined_count)
			g_string_append_printf(text,
					       INDENT "Built from: several launches, in %" PRIu64
						      " of these\n",
					       entry->combined_count);
		for (guint row = 0; row < entry->rows->len;)
			row = append_summary_section(text, entry, row);
	}
}

void summary_page_append_durations(GString *text, const struct summary *by_rank)
{
	struct column columns[COUNT_OF(all_columns)];
	struct table table = TEXT_TABLE(text, columns);

	choose_columns(columns, true);
	columns[COLUMN_LABEL].text_heading = "Kernel";
	table_begin(&table);
	for (guint i = 0; i < by_rank->entries->len; i++) {
		const struct summary_entry *entry = by_rank->entries->pdata[i];
		char shape[FORMATTED_BYTES];
		g_autofree char *subject = g_strdup_printf(
			entry->shape.unit == ACU__UNIT__KERNEL ? "%s %s" : "%s (%s)", entry->name,
			launch_shape_describe(&entry->shape, shape));

		if (entry->rows->len)
			add_row(&table, entry, &g_array_index(entry->rows, struct summary_row, 0),
				subject, NULL);
	}
	if (table_has_rows(&table))
		g_string_append_printf(text, "Each rank's mean duration, across %u ranks\n",
				       by_rank->ranks->len);
	table_end(&table, "");
}
