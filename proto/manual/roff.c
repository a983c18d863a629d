#include "proto/manual/roff.h"

#include <inttypes.h>
#include <stdbool.h>

void roff_append_literal(GString *text, const char *literal)
{
	static const char *const escapes[UCHAR_MAX + 1] = {
		['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq", ['"'] = "\\(dq",
		['`'] = "\\(ga", ['^'] = "\\(ha", ['~'] = "\\(ti",
	};

	for (const char *letter = literal; *letter; letter++) {
		const char *escape = escapes[(unsigned char)*letter];

		g_string_append_len(text, escape ? escape : letter, escape ? -1 : 1);
	}
}

static void append_in_font(GString *text, char font, const char *literal)
{
	g_string_append_printf(text, "\\f%c", font);
	roff_append_literal(text, literal);
	g_string_append(text, "\\fR");
}

void roff_append_sentence(GString *text, const char *words)
{
	/* Every second piece is an option. */
	g_auto(GStrv) pieces = g_regex_split_simple("(--[a-z-]+)", words, 0, 0);

	/* Otherwise a leading dot would make a request of the line. */
	g_string_append(text, "\\&");
	for (size_t i = 0; pieces[i]; i++) {
		if (i % 2)
			append_in_font(text, 'B', pieces[i]);
		else
			roff_append_literal(text, pieces[i]);
	}
	g_string_append(text, ".\n");
}

static void append_option(GString *text, const struct option_entry *entry)
{
	g_autofree char *name = g_strconcat("--", entry->name, NULL);
	bool has_values = entry->kind == OPTION_CHOICE || entry->kind == OPTION_BOOLEAN;

	g_string_append(text, ".TP\n");
	if (entry->letter)
		g_string_append_printf(text, "\\fB\\-%c\\fR, ", entry->letter);
	append_in_font(text, 'B', name);
	if (entry->kind != OPTION_FLAG)
		append_in_font(g_string_append_c(text, ' '), has_values ? 'B' : 'I',
			       option_argument(entry));
	roff_append_sentence(g_string_append_c(text, '\n'), entry->help);
	if (entry->kind == OPTION_NUMBER && entry->maximum < INT64_MAX)
		g_string_append_printf(text, "From %" PRIu64 " to %" PRIu64 ".\n", entry->minimum,
				       entry->maximum);
}

void roff_append_options(GString *text, const struct option_entry *table, size_t count)
{
	for (const struct option_entry *entry = table; entry < table + count; entry++) {
		if (entry->kind == OPTION_HEADING)
			g_string_append_printf(text, ".SS %s\n", entry->help);
		else if (entry->help)
			append_option(text, entry);
	}
}
