#include "client/format/column_table.h"

#include <math.h>

#include "client/base/name_list.h"
#include "client/format/csv_field.h"
#include "proto/text/printable.h"

/* As many as the widest column takes. */
#define SPACES "                "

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
	if (cell->kind == CELL_FLAG)
		return cell->count ? "yes" : "no";
	if (cell->kind == CELL_SHAPE)
		return format_shape(cell->extents, cell->count, text);
	return cell->kind == CELL_TEXT ? cell->text : NULL;
}

static void put_text(struct column_table *table, const struct column *column, const char *content)
{
	GString *text = table->out->text;
	size_t start = text->len;

	if (table->fitted.cells) {
		table_add(&table->fitted, content);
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

static void put_cell(struct column_table *table, const struct column *column,
		     const struct cell *cell)
{
	g_autofree char *list = cell->kind == CELL_LIST ? name_list_join(cell->list, ",") : NULL;
	char buffer[FORMATTED_BYTES];

	if (table->format == OUTPUT_CSV && cell->kind == CELL_COUNT) {
		csv_field_count(table->out->text, cell->count);
		return;
	}
	if (table->format == OUTPUT_TEXT && column->format_text && cell->kind != CELL_TEXT) {
		double value = cell->kind == CELL_COUNT ? (double)cell->count : cell->number;

		put_text(table, column, column->format_text(value, buffer));
		return;
	}

	const char *content = list ? list : spell(cell, buffer);
	if (table->format == OUTPUT_CSV)
		csv_field_text(table->out->text, content);
	else
		put_text(table, column, content ? content : cell->kind == CELL_TEXT ? "-" : "");
}

/* Without cells, it is the row of headings. */
static void put_line(struct column_table *table, const struct cell *cells)
{
	for (size_t i = 0; i < table->column_count; i++) {
		const struct column *column = &table->columns[i];
		const char *heading =
			table->format == OUTPUT_CSV ? column->csv_heading : column->text_heading;

		if (heading)
			put_cell(table, column,
				 cells ? &cells[i] : &(struct cell){ CELL_TEXT, .text = heading });
	}
	if (!table->fitted.cells)
		g_string_append_c(table->out->text, '\n');
}

void column_table_add(struct column_table *table, const struct cell *cells)
{
	if (table->format != OUTPUT_JSON) {
		put_line(table, cells);
		return;
	}
	json_open(table->out, NULL, "\n{");
	for (size_t i = 0; i < table->column_count; i++)
		if (table->columns[i].json_key)
			put_json(table->out, table->columns[i].json_key, &cells[i]);
	json_close(table->out, "}");
}

void column_table_begin(struct column_table *table)
{
	const char *headings[TABLE_MAX_COLUMNS + 1] = { NULL };
	bool has_widths = false;
	size_t count = 0;

	for (size_t i = 0; i < table->column_count; i++) {
		has_widths |= table->columns[i].text_width != 0;
		if (table->columns[i].text_heading && count < TABLE_MAX_COLUMNS)
			headings[count++] = table->columns[i].text_heading;
	}
	if (table->format == OUTPUT_TEXT && !has_widths)
		table_init(&table->fitted, headings, TABLE_MAX_COLUMNS);
	else if (table->format != OUTPUT_JSON)
		put_line(table, NULL);
}

void column_table_end(struct column_table *table, const char *indent)
{
	if (table->fitted.cells)
		table_finish(&table->fitted, table->out->text, indent);
}
