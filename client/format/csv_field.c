#include "client/format/csv_field.h"

#include "client/format/format.h"
#include "proto/text/printable.h"

static GString *begin_field(GString *row)
{
	return row->len && row->str[row->len - 1] != '\n' ? g_string_append_c(row, ',') : row;
}

void csv_field_text(GString *row, const char *text)
{
	printable_append_csv(begin_field(row), text ? text : "");
}

void csv_field_count(GString *row, uint64_t count)
{
	csv_field_count_if(row, true, count);
}

void csv_field_count_if(GString *row, bool is_known, uint64_t count)
{
	g_string_append_c(begin_field(row), '"');
	if (is_known)
		format_append_count(row, count, 1);
	g_string_append_c(row, '"');
}

/* Not as text, whose minus sign would be guarded as the start of a formula. */
void csv_field_value(GString *row, const struct metric_value *value)
{
	char number[FORMATTED_BYTES];

	g_string_append_c(begin_field(row), '"');
	g_string_append(row, value && !value->absence ? format_value(value, number) : "");
	g_string_append_c(row, '"');
}

void csv_append_metric(GString *text, const char *launch, const char *section,
		       const struct page_row *row)
{
	if (row->value.absence)
		return;
	csv_field_text(g_string_append(text, launch), section);
	csv_field_text(text, row->label);
	csv_field_text(text, row->value.unit);
	csv_field_value(text, &row->value);
	g_string_append(text, ",\"n/a\",\"n/a\",\"n/a\"\n");
}

void csv_append_rule(GString *text, const char *launch, const char *section, const char *rule,
		     const char *type, const char *description)
{
	const char *fields[] = { section, "", "", "", rule, type, description };

	if (!description || !*description)
		return;
	g_string_append(text, launch);
	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		csv_field_text(text, fields[i]);
	g_string_append_c(text, '\n');
}
