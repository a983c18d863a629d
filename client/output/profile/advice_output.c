#include "client/output/profile/advice_output.h"

#include <math.h>

#include "client/analysis/profile/advisor.h"
#include "client/code/totals.h"
#include "client/rules/template.h"
#include "proto/text/printable.h"

#define TEXT_COLUMNS 100
#define HEADING_INDENT "    "
#define BODY_INDENT "      "

const char *advice_type(const struct advice *advice)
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

void advice_append_text(GString *text, const GArray *advice)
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

char *advice_describe(const struct advice *advice)
{
	GString *description = g_string_append_c(g_string_new(advice->title), '.');
	g_autofree char *place = describe_place(advice);

	append_part(description, " ", advice->evidence);
	append_part(description, " Where: ", place);
	append_part(description, " Next step: ", advice->next_step);
	return g_string_free(description, false);
}

static void put_place(struct json_writer *json, const struct advice *advice)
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
	json_close(json, "}");
}

void advice_put_json(struct json_writer *json, const GArray *advice)
{
	json_open(json, "advice", "[");
	for (guint i = 0; advice && i < advice->len; i++) {
		const struct advice *one = &g_array_index(advice, struct advice, i);

		json_open(json, NULL, "{");
		json_string(json, "rule", one->rule->identifier);
		json_string(json, "type", advice_type(one));
		json_string(json, "section", one->section ? one->section->identifier : NULL);
		json_string(json, "title", one->title);
		json_string(json, "evidence", one->evidence);
		json_string(json, "next_step", one->next_step);
		if (one->place)
			put_place(json, one);
		else
			json_literal(json, "place", "null");
		json_close(json, "}");
	}
	json_close(json, "]");
}
