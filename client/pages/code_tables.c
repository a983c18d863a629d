#include "client/pages/code_tables.h"

#include "client/code/ranking.h"
#include "client/pages/format.h"
#include "client/sections/section.h"
#include "client/table.h"
#include "proto/support/printable.h"

#define INDENT "    "
#define FIRST_NUMBER_COLUMN 2

struct output {
	GString *text;
	/* For CSV: the fields before the metric's name. */
	char *row_start;
	void (*put_facts)(struct output *output, const char *label, const struct page_row *rows,
			  size_t count);
	void (*put_ranking)(struct output *output, const char *label,
			    const struct ranking *ranking);
	/* Of struct page_row: every table, and why it is absent if it is. */
	GArray *tables;
};

static void finish_table(struct output *output, struct table *table, const char *label)
{
	if (*label && table_has_rows(table)) {
		printable_append(g_string_append(output->text, INDENT "Table: "), label);
		g_string_append_c(output->text, '\n');
	}
	table_finish(table, output->text, INDENT);
}

static void put_text_facts(struct output *output, const char *label, const struct page_row *rows,
			   size_t count)
{
	char number[FORMATTED_BYTES];
	struct table table;

	table_init(&table, (const char *[]){ "Metric Name", "Metric Unit", "Metric Value", NULL },
		   FIRST_NUMBER_COLUMN);
	for (size_t i = 0; i < count; i++) {
		table_add(&table, rows[i].label);
		table_add(&table, rows[i].value.unit);
		table_add(&table, format_value(&rows[i].value, number));
	}
	finish_table(output, &table, label);
}

static struct metric_value amount(const char *unit, double value)
{
	return (struct metric_value){ "", unit, value, NULL };
}

static void put_text_ranking(struct output *output, const char *label,
			     const struct ranking *ranking)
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
		const struct ranking_row *row =
			&g_array_index(ranking->rows, struct ranking_row, i);
		struct metric_value share = amount("%", row->percent);

		if (ranking->has_locations)
			table_add(&table, row->location);
		if (ranking->subject)
			table_add(&table, row->subject);
		table_add(&table, format_count(row->count, number));
		table_add(&table, format_value(&share, number));
	}
	finish_table(output, &table, label);
}

static void put_csv_row(struct output *output, const char *name, struct metric_value value)
{
	char number[FORMATTED_BYTES];

	printable_append_csv(g_string_append(output->text, output->row_start), name);
	g_string_append_printf(output->text, ",\"%s\",\"%s\",\"n/a\",\"n/a\",\"n/a\"\n", value.unit,
			       format_value(&value, number));
}

static void put_csv_facts(struct output *output, const char *label, const struct page_row *rows,
			  size_t count)
{
	(void)label;
	for (size_t i = 0; i < count; i++)
		put_csv_row(output, rows[i].label, rows[i].value);
}

static void put_csv_ranking(struct output *output, const char *label, const struct ranking *ranking)
{
	for (guint i = 0; i < ranking->rows->len; i++) {
		const struct ranking_row *row =
			&g_array_index(ranking->rows, struct ranking_row, i);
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
	if (!listing->why_no_samples)
		output->put_facts(output, label, rows, G_N_ELEMENTS(rows));
}

static void put_tables(struct output *output, const struct listing *listing,
		       const GPtrArray *tables)
{
	bool shows_locations = false, shows_opcodes = false;
	struct ranking ranking;

	for (guint i = 0; i < tables->len; i++) {
		const Acu__CodeTable *table = tables->pdata[i];
		const char *label = *table->label ? table->label : table->kind;

		if (g_str_equal(table->kind, CODE_TABLE_SAMPLING))
			put_sampling(output, label, listing);
		if (!ranking_init(&ranking, listing, table))
			continue;
		output->put_ranking(output, label, &ranking);
		note_table(output, label, ranking.absence);
		shows_locations |= ranking.rows->len && ranking.has_locations;
		shows_opcodes |= ranking.rows->len && !ranking.has_locations;
		ranking_finish(&ranking);
	}
	/* Some rows are there, so this keeps the absences from being called "all rows". */
	note_table(output, "", NULL);
	if (shows_locations)
		note_table(output, "source lines", listing->why_no_lines);
	if (shows_opcodes)
		note_table(output, "some opcodes", listing->why_no_assembly);
}

static void append(struct output output, const struct kernel_view *view,
		   const Acu__Section *section, char **absences)
{
	g_autoptr(GPtrArray) tables = section_code_tables(section);

	if (!tables->len)
		return;

	g_autoptr(Listing) listing = listing_create(view, LISTING_ACTIVE);
	g_autoptr(GArray) noted = output.tables =
		g_array_new(false, false, sizeof(struct page_row));
	put_tables(&output, listing, tables);

	g_autofree char *own = page_describe_absences(&(struct page_group){ .rows = noted }, 1);
	g_autofree char *earlier = own ? *absences : NULL;
	if (own)
		*absences = g_strconcat(earlier ? earlier : "", earlier ? "; " : "", own, NULL);
}

void code_tables_append_text(GString *text, const struct kernel_view *view,
			     const Acu__Section *section, char **absences)
{
	if (section)
		append((struct output){ text, NULL, put_text_facts, put_text_ranking, NULL }, view,
		       section, absences);
}

void code_tables_append_csv(GString *text, const char *launch, const struct kernel_view *view,
			    const Acu__Section *section, char **absences)
{
	if (!section)
		return;

	g_autoptr(GString) start = g_string_append_c(g_string_new(launch), ',');
	printable_append_csv(start, section_title(section));
	g_string_append_c(start, ',');
	append((struct output){ text, start->str, put_csv_facts, put_csv_ranking, NULL }, view,
	       section, absences);
}
