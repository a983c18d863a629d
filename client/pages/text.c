/* The details and raw pages, in the column layout that scripts written for the vendor's acu read.
 */
#include "client/pages/format.h"
#include "client/pages/printer.h"
#include "client/printable.h"

#define ROW_INDENT "    "
#define COLUMN_GAP "  "
/* With more rows missing than this, the line counts them instead of naming them. */
#define NAMED_ABSENCES_MAX 12

enum {
	LABEL,
	UNIT,
	VALUE,
	COLUMN_COUNT
};

struct text_printer {
	struct printer printer;
	FILE *out;
	enum page page;
	GString *text;
	bool has_process;
	uint32_t pid;
};

static size_t width_of(const char *cell)
{
	return g_utf8_strlen(cell, -1);
}

static void append_run(GString *text, char character, size_t count)
{
	size_t start = text->len;

	g_string_set_size(text, start + count);
	memset(text->str + start, character, count);
}

static void append_line(GString *text, const char *const cells[COLUMN_COUNT], const size_t *widths)
{
	g_string_append(text, ROW_INDENT);
	for (int column = LABEL; column < VALUE; column++) {
		g_string_append(text, cells[column]);
		append_run(text, ' ',
			   widths[column] - width_of(cells[column]) + strlen(COLUMN_GAP));
	}
	append_run(text, ' ', widths[VALUE] - width_of(cells[VALUE]));
	g_string_append_c(g_string_append(text, cells[VALUE]), '\n');
}

static void append_rule(GString *text, const size_t *widths)
{
	for (int column = LABEL; column < COLUMN_COUNT; column++) {
		g_string_append(text, column == LABEL ? ROW_INDENT : COLUMN_GAP);
		append_run(text, '-', widths[column]);
	}
	g_string_append_c(text, '\n');
}

static void add_cell(GPtrArray *cells, size_t *widths, const char *content)
{
	GString *cell = g_string_new(NULL);
	size_t *width = &widths[cells->len % COLUMN_COUNT];

	printable_append(cell, content);
	*width = MAX(*width, width_of(cell->str));
	g_ptr_array_add(cells, g_string_free(cell, false));
}

static void append_table(GString *text, const struct page_group *group)
{
	static const char *const headings[] = { "Metric Name", "Metric Unit", "Metric Value" };
	g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
	size_t widths[COLUMN_COUNT] = { 0 };
	char number[FORMATTED_BYTES];

	for (int column = LABEL; column < COLUMN_COUNT; column++)
		add_cell(cells, widths, headings[column]);
	for (guint i = 0; i < group->rows->len; i++) {
		const struct page_row *row = &g_array_index(group->rows, struct page_row, i);

		if (row->value.absence)
			continue;
		add_cell(cells, widths, row->label);
		add_cell(cells, widths, row->value.unit);
		add_cell(cells, widths, format_value(&row->value, number));
	}
	if (cells->len == COLUMN_COUNT)
		return;

	if (*group->subtitle) {
		printable_append(g_string_append(text, ROW_INDENT "Table: "), group->subtitle);
		g_string_append_c(text, '\n');
	}
	for (guint i = 0; i < cells->len; i += COLUMN_COUNT) {
		if (i <= COLUMN_COUNT)
			append_rule(text, widths);
		append_line(text, (const char *const *)cells->pdata + i, widths);
	}
	append_rule(text, widths);
}

static void append_absent_labels(GString *text, const GPtrArray *absent, const char *reason,
				 size_t row_count)
{
	g_autoptr(GPtrArray) labels = g_ptr_array_new();

	for (guint i = 0; i < absent->len; i++) {
		const struct page_row *row = absent->pdata[i];

		if (g_str_equal(row->value.absence, reason))
			g_ptr_array_add(labels, (char *)row->label);
	}
	if (labels->len > 1 && labels->len == row_count) {
		g_string_append(text, "all rows");
	} else if (labels->len > NAMED_ABSENCES_MAX) {
		g_string_append_printf(text, "%u rows", labels->len);
	} else {
		for (guint i = 0; i < labels->len; i++)
			printable_append(g_string_append(text, i ? ", " : ""), labels->pdata[i]);
	}
}

/* One line for all that a section lacks. */
static void append_absences(GString *text, const struct page_group *groups, size_t count)
{
	g_autoptr(GPtrArray) absent = g_ptr_array_new();
	g_autoptr(GPtrArray) reasons = g_ptr_array_new();
	size_t row_count = 0;

	for (const struct page_group *group = groups; group < groups + count; group++) {
		for (guint i = 0; i < group->rows->len; i++, row_count++) {
			struct page_row *row = &g_array_index(group->rows, struct page_row, i);

			if (!row->value.absence)
				continue;
			g_ptr_array_add(absent, row);
			if (!g_ptr_array_find_with_equal_func(reasons, row->value.absence,
							      g_str_equal, NULL))
				g_ptr_array_add(reasons, (char *)row->value.absence);
		}
	}
	for (guint i = 0; i < reasons->len; i++) {
		g_string_append(text, i ? "; " : ROW_INDENT "Not measured: ");
		append_absent_labels(text, absent, reasons->pdata[i], row_count);
		printable_append(g_string_append(text, " ("), reasons->pdata[i]);
		g_string_append(text, i + 1 < reasons->len ? ")" : ")\n");
	}
}

static void append_section(GString *text, const struct page_group *groups, size_t count)
{
	if (groups->title) {
		printable_append(g_string_append(text, ROW_INDENT "Section: "), groups->title);
		g_string_append_c(text, '\n');
	}
	for (size_t i = 0; i < count; i++)
		append_table(text, &groups[i]);
	append_absences(text, groups, count);
	g_string_append_c(text, '\n');
}

static void append_heading(struct text_printer *printer, const struct kernel_view *view)
{
	const Acu__Kernel *kernel = view->kernel;
	GString *text = printer->text;
	char grid[FORMATTED_BYTES], block[FORMATTED_BYTES];

	if (!printer->has_process || printer->pid != view->process->pid) {
		g_string_append_printf(text, "[%u] ", view->process->pid);
		printable_append(text, view->process->name);
		printable_append(g_string_append_c(text, '@'), view->session->host);
		g_string_append_c(text, '\n');
	}
	printer->has_process = true;
	printer->pid = view->process->pid;
	printable_append(g_string_append(text, "  "), view->function->demangled);
	g_string_append_printf(
		text, " %sx%s, Device %u\n", format_shape(kernel->grid, kernel->n_grid, grid),
		format_shape(kernel->block, kernel->n_block, block), view->device->record->index);
}

static void print_kernel(struct printer *base, const struct kernel_view *view)
{
	struct text_printer *printer = (struct text_printer *)base;
	g_autoptr(GArray) groups = page_groups(view, printer->page);
	const struct page_group *first = (const struct page_group *)groups->data;

	g_string_truncate(printer->text, 0);
	append_heading(printer, view);
	for (guint start = 0, end = 0; start < groups->len; start = end) {
		while (end < groups->len && first[end].title == first[start].title)
			end++;
		append_section(printer->text, first + start, end - start);
	}
	fwrite(printer->text->str, 1, printer->text->len, printer->out);
}

static void finish(struct printer *base)
{
	struct text_printer *printer = (struct text_printer *)base;

	g_string_free(printer->text, true);
	g_free(printer);
}

struct printer *text_printer_create(FILE *out, enum page page)
{
	struct text_printer *printer = g_new(struct text_printer, 1);

	*printer = (struct text_printer){
		{ print_kernel, finish }, out, page, .text = g_string_new(NULL)
	};
	return &printer->printer;
}
