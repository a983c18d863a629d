#include "client/format/table.h"

#include <math.h>

#include "client/base/name_list.h"
#include "proto/text/printable.h"

/* As many as the widest column takes. */
#define SPACES "                "
#define COLUMN_GAP 2
/* One long cell pushes its own row out of line, rather than every row apart. */
#define FITTED_WIDTH_MAX 100

enum output_format output_format_of(const struct options *options)
{
	if (options->json)
		return OUTPUT_JSON;
	return options->csv || options->csv_path ? OUTPUT_CSV : OUTPUT_TEXT;
}

static void put_json(struct json_writer *json, const char *key, const struct cell *cell)
{
	if (cell->kind == CELL_TEXT)
		json_string(json, key, cell->text);
	else if (cell->kind == CELL_NUMBER)
		json_number(json, key, cell->number);
	else if (cell->kind == CELL_FLAG)
		json_flag(json, key, cell->count);
	else if (cell->kind == CELL_SHAPE)
		json_shape(json, key, cell->extents, cell->count);
	else if (cell->kind == CELL_LIST)
		json_strings(json, key, (char **)cell->list->pdata, cell->list->len);
	else if (cell->kind != CELL_NONE)
		json_count_if(json, key, cell->kind == CELL_COUNT, cell->count);
}

/* NULL for an empty cell. */
static const char *spell(const struct cell *cell, char text[FORMATTED_BYTES])
{
	if (cell->kind == CELL_COUNT)
		return format_count(cell->count, text);
	if (cell->kind == CELL_NUMBER && !isnan(cell->number))
		return g_ascii_formatd(text, FORMATTED_BYTES, "%.2f", cell->number);
	if (cell->kind == CELL_METRIC && !cell->metric->absence)
		return format_value(cell->metric, text);
	if (cell->kind == CELL_FLAG)
		return cell->count ? "yes" : "no";
	if (cell->kind == CELL_SHAPE)
		return format_shape(cell->extents, cell->count, text);
	return cell->kind == CELL_TEXT ? cell->text : NULL;
}

static void hold(struct table *table, const char *content)
{
	GString *shown = g_string_new(NULL);
	size_t *width = &table->widths[table->held->len % table->held_columns];

	printable_append(shown, content);

	size_t own_width = format_width(content);
	*width = MAX(*width, MIN(own_width, FITTED_WIDTH_MAX));
	g_ptr_array_add(table->held, g_string_free(shown, false));
}

static void put_text(struct table *table, const struct column *column, const char *content)
{
	GString *text = table->text;
	size_t start = text->len;

	if (table->held) {
		hold(table, content);
		return;
	}
	printable_append(text, content);
	if (!column->text_width)
		return;

	size_t width = abs(column->text_width), padding = width - MIN(text->len - start, width);
	g_string_insert_len(text, column->text_width < 0 ? -1 : (gssize)start, SPACES,
			    (gssize)MIN(padding, strlen(SPACES)));
	g_string_append(text, "  ");
}

static void put_csv(GString *line, const struct cell *cell, const char *content)
{
	if (line->len && line->str[line->len - 1] != '\n')
		g_string_append_c(line, ',');
	/* A number is not written as text, whose minus sign is guarded as the start of a formula.
	 */
	if (cell->kind != CELL_COUNT && cell->kind != CELL_METRIC) {
		printable_append_csv(line, content ? content : "");
		return;
	}
	g_string_append_c(line, '"');
	if (cell->kind == CELL_COUNT)
		format_append_count(line, cell->count, 1);
	else if (content)
		g_string_append(line, content);
	g_string_append_c(line, '"');
}

static void put_cell(struct table *table, const struct column *column, const struct cell *cell)
{
	g_autofree char *list = cell->kind == CELL_LIST ? name_list_join(cell->list, ",") : NULL;
	char buffer[FORMATTED_BYTES];

	if (table->format == OUTPUT_CSV && cell->kind == CELL_COUNT) {
		put_csv(table->text, cell, NULL);
		return;
	}
	if (table->format == OUTPUT_TEXT && column->format_text && cell->kind != CELL_TEXT) {
		double value = cell->kind == CELL_COUNT ? (double)cell->count : cell->number;

		put_text(table, column, column->format_text(value, buffer));
		return;
	}

	const char *content = list ? list : spell(cell, buffer);
	if (table->format == OUTPUT_CSV)
		put_csv(table->text, cell, content);
	else
		put_text(table, column, content ? content : cell->kind == CELL_TEXT ? "-" : "");
}

void table_add_part(struct table *table, const struct cell *cells)
{
	for (size_t i = 0; i < table->column_count; i++) {
		const struct column *column = &table->columns[i];
		const char *heading =
			table->format == OUTPUT_CSV ? column->csv_heading : column->text_heading;

		if (table->format == OUTPUT_JSON && cells && column->json_key)
			put_json(table->json, column->json_key, &cells[i]);
		else if (table->format != OUTPUT_JSON && heading)
			put_cell(table, column,
				 cells ? &cells[i] : &(struct cell){ CELL_TEXT, .text = heading });
	}
}

static void put_line(struct table *table, const struct cell *cells)
{
	table_add_part(table, cells);
	if (!table->held)
		g_string_append_c(table->text, '\n');
}

void table_add(struct table *table, const struct cell *cells)
{
	if (table->format != OUTPUT_JSON) {
		put_line(table, cells);
		return;
	}
	json_open(table->json, NULL, "\n{");
	table_add_part(table, cells);
	json_close(table->json, "}");
}

void table_begin(struct table *table)
{
	bool has_widths = false;

	table->held_columns = 0;
	for (size_t i = 0; i < table->column_count; i++) {
		has_widths |= table->columns[i].text_width != 0;
		table->held_columns += table->columns[i].text_heading != NULL;
	}
	if (table->format == OUTPUT_TEXT && !has_widths) {
		g_assert(table->held_columns <= TABLE_MAX_TEXT_COLUMNS);
		table->held = g_ptr_array_new_with_free_func(g_free);
	}
	if (table->format != OUTPUT_JSON)
		put_line(table, NULL);
}

bool table_has_rows(const struct table *table)
{
	return table->held && table->held->len > table->held_columns;
}

static void append_run(GString *text, char character, size_t count)
{
	size_t start = text->len;

	g_string_set_size(text, start + count);
	memset(text->str + start, character, count);
}

static void append_held_row(const struct table *table, GString *text, char *const *cells)
{
	size_t owed = 0, at = 0;

	for (size_t i = 0; i < table->column_count; i++) {
		if (!table->columns[i].text_heading)
			continue;

		size_t width = format_width(cells[at]);
		size_t padding = table->widths[at] - MIN(width, table->widths[at]);
		/* Spaces are written only before text, so that no line ends in them. */
		owed += table->columns[i].is_number ? padding : 0;
		if (width) {
			append_run(text, ' ', owed);
			g_string_append(text, cells[at]);
			owed = 0;
		}
		owed += COLUMN_GAP + (table->columns[i].is_number ? 0 : padding);
		at++;
	}
	g_string_append_c(text, '\n');
}

static void append_rule(const struct table *table, GString *text)
{
	for (size_t column = 0; column < table->held_columns; column++) {
		append_run(text, ' ', column ? COLUMN_GAP : 0);
		append_run(text, '-', table->widths[column]);
	}
	g_string_append_c(text, '\n');
}

void table_end(struct table *table, const char *indent)
{
	GString *text = table->text;

	for (guint i = 0; table_has_rows(table) && i < table->held->len; i += table->held_columns) {
		if (i <= table->held_columns)
			append_rule(table, g_string_append(text, indent));
		append_held_row(table, g_string_append(text, indent),
				(char **)table->held->pdata + i);
	}
	if (table_has_rows(table))
		append_rule(table, g_string_append(text, indent));
	g_clear_pointer(&table->held, g_ptr_array_unref);
}
