#include "client/output/profile/code_tables.h"

#include "client/code/code_ranking.h"
#include "client/format/csv_field.h"
#include "client/format/format.h"
#include "client/format/table.h"
#include "client/sections/section.h"

struct output {
	GString *text;
	/* NULL for text. */
	const char *launch;
	const char *section;
	/* Of struct page_row: every table, and why it is absent if it is. */
	GArray *tables;
};

static struct metric_value amount(const char *unit, double value)
{
	return (struct metric_value){ "", unit, value, NULL };
}

static void put_text_ranking(struct output *output, const char *label,
			     const struct code_ranking *ranking)
{
	const char *headings[TABLE_MAX_COLUMNS] = { "Location" };
	size_t text_columns = ranking->has_locations;
	char number[FORMATTED_BYTES];
	struct table table;

	if (ranking->subject)
		headings[text_columns++] = ranking->subject;
	headings[text_columns] = ranking->counted;
	headings[text_columns + 1] = "Share (%)";
	table_init(&table, headings, text_columns);
	for (guint i = 0; i < ranking->rows->len; i++) {
		const struct code_ranking_row *row =
			&g_array_index(ranking->rows, struct code_ranking_row, i);
		struct metric_value share = amount("%", row->percent);

		if (ranking->has_locations)
			table_add(&table, row->location);
		if (ranking->subject)
			table_add(&table, row->subject);
		table_add(&table, format_count(row->count, number));
		table_add(&table, format_value(&share, number));
	}
	if (table_has_rows(&table))
		format_append_line(output->text, "Table: ", label);
	table_finish(&table, output->text, INDENT);
}

static void put_csv_row(struct output *output, const char *name, struct metric_value value)
{
	csv_append_metric(output->text, output->launch, output->section,
			  &(struct page_row){ name, value });
}

static void put_csv_ranking(struct output *output, const char *label,
			    const struct code_ranking *ranking)
{
	for (guint i = 0; i < ranking->rows->len; i++) {
		const struct code_ranking_row *row =
			&g_array_index(ranking->rows, struct code_ranking_row, i);
		g_autofree char *name = g_strconcat(label, ": ", row->subject ? row->subject : "",
						    row->subject && row->location ? " at " : "",
						    row->location, NULL);
		g_autofree char *share_name = g_strconcat(name, " (share)", NULL);

		put_csv_row(output, name, amount(ranking->unit, (double)row->count));
		put_csv_row(output, share_name, amount("%", row->percent));
	}
}

static void note_table(struct output *output, const char *label, const char *absence)
{
	g_array_append_vals(output->tables, &(struct page_row){ label, { .absence = absence } }, 1);
}

static void put_sampling(struct output *output, const char *label, const struct listing *listing)
{
	const struct page_row rows[] = {
		{ "Sampling Interval", amount("cycle", listing->interval_cycles) },
		{ "Samples", amount("sample", (double)listing->total.samples) },
		{ "Not Issued Samples",
		  amount("sample", (double)listing->total.not_issued_samples) },
		{ "Dropped Samples", amount("sample", (double)listing->dropped_samples) },
	};

	note_table(output, label, listing->why_no_samples);
	if (listing->why_no_samples)
		return;
	if (!output->launch)
		page_append_table(output->text, label, rows, G_N_ELEMENTS(rows));
	for (size_t i = 0; output->launch && i < G_N_ELEMENTS(rows); i++)
		put_csv_row(output, rows[i].label, rows[i].value);
}

static void put_tables(struct output *output, const struct listing *listing,
		       const GPtrArray *tables)
{
	bool shows_locations = false, shows_opcodes = false;
	struct code_ranking ranking;

	for (guint i = 0; i < tables->len; i++) {
		const Acu__CodeTable *table = tables->pdata[i];
		const char *label = *table->label ? table->label : table->kind;

		if (g_str_equal(table->kind, CODE_TABLE_SAMPLING))
			put_sampling(output, label, listing);
		if (!code_ranking_init(&ranking, listing, table))
			continue;
		(output->launch ? put_csv_ranking : put_text_ranking)(output, label, &ranking);
		note_table(output, label, ranking.absence);
		shows_locations |= ranking.rows->len && ranking.has_locations;
		shows_opcodes |= ranking.rows->len && !ranking.has_locations;
		code_ranking_finish(&ranking);
	}
	/* Some rows are there, so this keeps the absences from being called "all rows". */
	note_table(output, "", NULL);
	if (shows_locations)
		note_table(output, "source lines", listing->why_no_lines);
	if (shows_opcodes)
		note_table(output, "some opcodes", listing->why_no_assembly);
}

void code_tables_append(GString *text, const char *launch, const struct kernel_view *view,
			const Acu__Section *section, char **absences)
{
	g_autoptr(GPtrArray) tables = section ? section_code_tables(section) : NULL;

	if (!tables || !tables->len)
		return;

	g_autoptr(Listing) listing = listing_create(view, LISTING_ACTIVE);
	g_autoptr(GArray) noted = g_array_new(false, false, sizeof(struct page_row));
	put_tables(&(struct output){ text, launch, section_title(section), noted }, listing,
		   tables);

	g_autofree char *own =
		page_describe_absent_rows((struct page_row *)noted->data, noted->len);
	g_autofree char *earlier = own ? *absences : NULL;
	if (own)
		*absences = g_strconcat(earlier ? earlier : "", earlier ? "; " : "", own, NULL);
}
