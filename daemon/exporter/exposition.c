#include "daemon/exporter/exposition.h"

#include <math.h>

static void append_escaped(GString *page, const char *text)
{
	for (; *text; text++) {
		if (*text == '\\' || *text == '"' || *text == '\n')
			g_string_append_c(page, '\\');
		g_string_append_c(page, *text == '\n' ? 'n' : *text);
	}
}

void family_add(struct family *family, double value, ...)
{
	GString *page = family->page;
	char number[G_ASCII_DTOSTR_BUF_SIZE], separator = '{';
	va_list labels;

	if (isnan(value))
		return;
	if (!family->has_begun)
		g_string_append_printf(page, "# HELP %s %s\n# TYPE %s %s\n", family->name,
				       family->help, family->name,
				       g_str_has_suffix(family->name, "_total") ? "counter"
										: "gauge");
	family->has_begun = TRUE;
	g_string_append(page, family->name);
	va_start(labels, value);
	for (const char *name; (name = va_arg(labels, const char *)); separator = ',') {
		g_string_append_printf(page, "%c%s=\"", separator, name);
		append_escaped(page, va_arg(labels, const char *));
		g_string_append_c(page, '"');
	}
	va_end(labels);
	g_string_append_printf(page, "%s %s\n", separator == ',' ? "}" : "",
			       g_ascii_formatd(number, sizeof(number), "%.16g", value));
}

void family_write_single(GString *page, const char *name, const char *help, double value)
{
	family_add(&(struct family){ page, name, help, FALSE }, value, NULL);
}

const char *family_number(char *room, unsigned number)
{
	g_snprintf(room, sizeof("4294967295"), "%u", number);
	return room;
}
