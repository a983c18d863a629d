#include "client/format/table.h"

#include "proto/text/printable.h"

#define COLUMN_GAP 2
/* One long cell pushes its own row out of line, rather than every row apart. */
#define WIDTH_MAX 100

void table_init(struct table *table, const char *const *headings, size_t first_number)
{
	*table = (struct table){ .column_count = g_strv_length((char **)headings),
				 .first_number = first_number,
				 .cells = g_ptr_array_new_with_free_func(g_free) };
	table->end_of_numbers = table->column_count;
	for (; *headings; headings++)
		table_add(table, *headings);
}

void table_add(struct table *table, const char *cell)
{
	GString *shown = g_string_new(NULL);
	size_t *width = &table->widths[table->cells->len % table->column_count];

	printable_append(shown, cell);

	size_t own_width = g_utf8_strlen(shown->str, -1);
	*width = MAX(*width, MIN(own_width, WIDTH_MAX));
	g_ptr_array_add(table->cells, g_string_free(shown, false));
}

void table_add_formatted(struct table *table, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *cell = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	table_add(table, cell);
}

bool table_has_rows(const struct table *table)
{
	return table->cells->len > table->column_count;
}

static void append_run(GString *text, char character, size_t count)
{
	size_t start = text->len;

	g_string_set_size(text, start + count);
	memset(text->str + start, character, count);
}

static void append_row(const struct table *table, GString *text, char *const *cells)
{
	size_t owed = 0;

	for (size_t column = 0; column < table->column_count; column++) {
		size_t width = g_utf8_strlen(cells[column], -1);
		size_t padding = table->widths[column] - MIN(width, table->widths[column]);
		bool is_number = column >= table->first_number && column < table->end_of_numbers;

		/* Spaces are written only before text, so that no line ends in them. */
		owed += is_number ? padding : 0;
		if (width) {
			append_run(text, ' ', owed);
			g_string_append(text, cells[column]);
			owed = 0;
		}
		owed += COLUMN_GAP + (is_number ? 0 : padding);
	}
	g_string_append_c(text, '\n');
}

static void append_rule(const struct table *table, GString *text)
{
	for (size_t column = 0; column < table->column_count; column++) {
		append_run(text, ' ', column ? COLUMN_GAP : 0);
		append_run(text, '-', table->widths[column]);
	}
	g_string_append_c(text, '\n');
}

void table_finish(struct table *table, GString *text, const char *indent)
{
	for (guint i = 0; table_has_rows(table) && i < table->cells->len;
	     i += table->column_count) {
		if (i <= table->column_count)
			append_rule(table, g_string_append(text, indent));
		append_row(table, g_string_append(text, indent), (char **)table->cells->pdata + i);
	}
	if (table_has_rows(table))
		append_rule(table, g_string_append(text, indent));
	g_ptr_array_unref(table->cells);
}
