#include "client/output/profile/details.h"

#include <math.h>

#include "client/analysis/profile/advisor.h"
#include "client/analysis/profile/rows.h"
#include "client/base/notice.h"
#include "client/code/code_ranking.h"
#include "client/code/listing.h"
#include "client/format/format.h"
#include "client/format/table.h"
#include "client/format/terms.h"
#include "client/rules/template.h"
#include "client/sections/section.h"
#include "proto/text/printable.h"

#define TEXT_COLUMNS 100
#define HEADING_INDENT "    "
#define BODY_INDENT "      "

static const char *advice_type(const struct advice *advice)
{
	return advice->rule->informational ? "INF" : "OPT";
}

/* A sentence for g_free(); empty if the advice points nowhere. */
static char *describe_place(const struct advice *advice)
{
	if (!advice->place)
		return g_strdup("");

	g_autofree char *location = instruction_location(advice->place);
	GString *text = g_string_new(location);

	template_append_number(g_string_append(text, ", with "), advice->share_pct);
	g_string_append_printf(text, "%% of %s.", advice->rule->place->label);
	if (advice->why_no_line)
		g_string_append_printf(text, " Its line is unknown: %s.", advice->why_no_line);
	return g_string_free(text, false);
}

/* Words are one space apart, since scripts take two for the gap between columns. */
static void append_paragraph(GString *text, const char *caption, const char *content)
{
	g_auto(GStrv) words = g_strsplit_set(content, " \t\n", 0);
	g_autoptr(GString) word = g_string_new(NULL);
	size_t column = strlen(caption);

	if (!*content)
		return;
	g_string_append(text, caption);
	for (char **next = words; *next; next++) {
		if (!**next)
			continue;
		printable_append(g_string_truncate(word, 0), *next);

		size_t width = g_utf8_strlen(word->str, -1);
		if (column + 1 + width > TEXT_COLUMNS && next > words) {
			g_string_append(text, "\n " BODY_INDENT);
			column = strlen(" " BODY_INDENT);
		}
		g_string_append(g_string_append_c(text, ' '), word->str);
		column += 1 + width;
	}
	g_string_append_c(text, '\n');
}

static void advice_append_text(GString *text, const GArray *advice)
{
	for (guint i = 0; advice && i < advice->len; i++) {
		const struct advice *one = &g_array_index(advice, struct advice, i);
		g_autofree char *heading =
			g_strdup_printf("%s [%s]", one->title, one->rule->identifier);
		g_autofree char *place = describe_place(one);

		append_paragraph(text, HEADING_INDENT "Advice:", heading);
		append_paragraph(text, BODY_INDENT "Evidence:", one->evidence);
		append_paragraph(text, BODY_INDENT "Where:", place);
		append_paragraph(text, BODY_INDENT "Next step:", one->next_step);
		g_string_append_c(text, '\n');
	}
}

static void append_part(GString *text, const char *caption, const char *content)
{
	if (*content)
		g_string_append(g_string_append(text, caption), content);
}

/* All its words in one line, for g_free(). */
static char *advice_describe(const struct advice *advice)
{
	GString *description = g_string_append_c(g_string_new(advice->title), '.');
	g_autofree char *place = describe_place(advice);

	append_part(description, " ", advice->evidence);
	append_part(description, " Where: ", place);
	append_part(description, " Next step: ", advice->next_step);
	return g_string_free(description, false);
}

static void put_place(struct json_writer *json, const struct advice *advice, bool is_for_web)
{
	const struct instruction *place = advice->place;
	g_autofree char *sentence = describe_place(advice);

	json_open(json, "place", "{");
	json_string(json, "text", sentence);
	json_string(json, "file", place->file ? place->file->path : NULL);
	json_number(json, "line", place->file ? (double)place->line : NAN);
	json_string(json, "function", place->function->record->mangled);
	json_count(json, "offset", place->offset);
	json_number(json, "share_pct", advice->share_pct);
	if (is_for_web) {
		json_string(json, "worst_function", advice->worst->function->record->mangled);
		json_count(json, "worst_offset", advice->worst->offset);
	}
	json_close(json, "}");
}

void details_put_advice(struct json_writer *json, const struct kernel_view *view, bool is_for_web)
{
	const GArray *advice = view->advice;
	bool translates = is_for_web && terms_are_nvidia(view->device->record);

	json_open(json, "advice", "[");
	for (guint i = 0; advice && i < advice->len; i++) {
		const struct advice *one = &g_array_index(advice, struct advice, i);

		json_open(json, NULL, "{");
		json_string(json, "rule", one->rule->identifier);
		json_string(json, "type", advice_type(one));
		json_string(json, "section", one->section ? one->section->identifier : NULL);
		json_take(json, "title", terms_translate(translates, one->title));
		json_take(json, "evidence", terms_translate(translates, one->evidence));
		json_take(json, "next_step", terms_translate(translates, one->next_step));
		if (one->place)
			put_place(json, one, is_for_web);
		else
			json_literal(json, "place", "null");
		json_close(json, "}");
	}
	json_close(json, "]");
}

static const struct column csv_columns[] = {
	CSV_COLUMN("Section Name"),     CSV_COLUMN("Metric Name"), CSV_COLUMN("Metric Unit"),
	CSV_COLUMN("Metric Value"),     CSV_COLUMN("Rule Name"),   CSV_COLUMN("Rule Type"),
	CSV_COLUMN("Rule Description"),
};

struct output {
	GString *text;
	/* NULL for text. */
	const char *launch;
	const char *section;
	/* Of struct page_row: every code table, and why it is absent if it is. */
	GArray *tables;
};

static struct metric_value amount(const char *unit, double value)
{
	return (struct metric_value){ "", unit, value, .absence = NULL };
}

static void put_csv_rule(const struct output *output, const char *rule, const char *type,
			 const char *description)
{
	const struct cell cells[] = { TEXT_CELL(output->section), [4] = TEXT_CELL(rule),
				      TEXT_CELL(type), TEXT_CELL(description) };

	if (description && *description)
		table_add(&CSV_TABLE(g_string_append(output->text, output->launch), csv_columns),
			  cells);
}

static void end_text_table(struct table *table, const char *label)
{
	if (table_has_rows(table))
		format_append_line(table->text, "Table: ", label);
	table_end(table, INDENT);
}

/* Leaves out the rows that have no value. */
static void put_metrics(const struct output *output, const char *label, const struct page_row *rows,
			size_t count)
{
	static const struct column text_columns[] = { TEXT_COLUMN("Metric Name"),
						      TEXT_COLUMN("Metric Unit"),
						      NUMBER_COLUMN("Metric Value") };
	struct table table = output->launch ? CSV_TABLE(output->text, csv_columns)
					    : TEXT_TABLE(output->text, text_columns);

	if (!output->launch)
		table_begin(&table);
	for (size_t i = 0; i < count; i++) {
		const struct cell cells[] = { TEXT_CELL(output->section),
					      TEXT_CELL(rows[i].label),
					      TEXT_CELL(rows[i].value.unit),
					      METRIC_CELL(&rows[i].value),
					      TEXT_CELL("n/a"),
					      TEXT_CELL("n/a"),
					      TEXT_CELL("n/a") };

		if (rows[i].value.absence && !rows[i].value.text)
			continue;
		if (output->launch)
			g_string_append(output->text, output->launch);
		table_add(&table, output->launch ? cells : cells + 1);
	}
	end_text_table(&table, label);
}

static void put_csv_ranked(const struct output *output, const char *label, const char *unit,
			   const struct code_ranking_row *row, const char *location, double percent)
{
	g_autofree char *name = g_strconcat(label, ": ", row->subject ? row->subject : "",
					    row->subject && location ? " at " : "", location, NULL);
	g_autofree char *share_name = g_strconcat(name, " (share)", NULL);
	const struct page_row rows[] = { { name, amount(unit, (double)row->count) },
					 { share_name, amount("%", percent) } };

	put_metrics(output, label, rows, COUNT_OF(rows));
}

static void put_ranking(const struct output *output, const char *label,
			const struct code_ranking *ranking)
{
	const struct column columns[] = { TEXT_COLUMN(ranking->has_locations ? "Location" : NULL),
					  TEXT_COLUMN(ranking->subject),
					  NUMBER_COLUMN(ranking->counted),
					  NUMBER_COLUMN("Share (%)") };
	struct table table = TEXT_TABLE(output->text, columns);

	/* For CSV it gets no rows, and so is left out. */
	table_begin(&table);
	for (guint i = 0; i < ranking->rows->len; i++) {
		const struct code_ranking_row *row =
			&g_array_index(ranking->rows, struct code_ranking_row, i);
		g_autofree char *location = row->place ? instruction_location(row->place) : NULL;
		double percent = 100.0 * (double)row->count / (double)ranking->total;

		if (output->launch)
			put_csv_ranked(output, label, ranking->unit, row, location, percent);
		else
			table_add(&table,
				  (struct cell[]){ TEXT_CELL(location), TEXT_CELL(row->subject),
						   COUNT_CELL(row->count),
						   NUMBER_IF(true, percent) });
	}
	end_text_table(&table, label);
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
		put_metrics(output, label, rows, G_N_ELEMENTS(rows));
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
		put_ranking(output, label, &ranking);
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

/* Returns which of the section's tables are absent and why, for g_free(), or NULL. */
static char *put_code_tables(struct output output, const struct kernel_view *view,
			     const Acu__Section *section)
{
	g_autoptr(GPtrArray) tables = section ? section_code_tables(section) : NULL;

	if (!tables || !tables->len)
		return NULL;

	g_autoptr(Listing) listing = listing_create(view, LISTING_ACTIVE);
	g_autoptr(GArray) noted = output.tables =
		g_array_new(false, false, sizeof(struct page_row));
	put_tables(&output, listing, tables);
	return page_describe_absent_rows((struct page_row *)noted->data, noted->len);
}

static void put_section(const struct output *output, const struct kernel_view *view,
			const struct page_group *groups, size_t count)
{
	g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct page_row));

	if (!output->launch)
		format_append_line(output->text, "Section: ", groups->title);
	for (const struct page_group *group = groups; group < groups + count; group++) {
		put_metrics(output, group->subtitle, (struct page_row *)group->rows->data,
			    group->rows->len);
		g_array_append_vals(rows, group->rows->data, group->rows->len);
	}

	g_autofree char *of_rows =
		page_describe_absent_rows((struct page_row *)rows->data, rows->len);
	g_autofree char *of_code = put_code_tables(*output, view, groups->section);
	g_autofree char *absences =
		g_strjoin("; ", of_rows ? of_rows : of_code, of_rows ? of_code : NULL, NULL);
	if (output->launch) {
		put_csv_rule(output, "NotMeasured", "INF", absences);
	} else {
		g_autofree char *masked = notice_mask_metrics(absences);

		format_append_line(output->text, "Not measured: ", masked);
		g_string_append_c(output->text, '\n');
	}
}

void details_append(GString *text, const char *launch, const struct kernel_view *view,
		    const GArray *groups)
{
	const struct page_group *all = (const struct page_group *)groups->data;
	struct output output = { text, .launch = launch };

	for (guint first = 0, end = 0; first < groups->len; first = end) {
		while (end < groups->len && all[end].title == all[first].title)
			end++;
		output.section = all[first].title;
		put_section(&output, view, all + first, end - first);
	}
	if (!launch)
		advice_append_text(text, view->advice);
	for (guint i = 0; launch && view->advice && i < view->advice->len; i++) {
		const struct advice *advice = &g_array_index(view->advice, struct advice, i);
		g_autofree char *description = advice_describe(advice);

		output.section = advice->section ? section_title(advice->section) : "";
		put_csv_rule(&output, advice->rule->identifier, advice_type(advice), description);
	}
}

void details_append_csv_headings(GString *text)
{
	table_begin(&CSV_TABLE(text, csv_columns));
}

void details_append_csv_remark(GString *text, const char *launch, const char *rule,
			       const char *remark)
{
	put_csv_rule(&(struct output){ text, .launch = launch }, rule, "INF", remark);
}
