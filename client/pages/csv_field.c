#include "client/pages/csv_field.h"

#include <inttypes.h>

#include "proto/support/printable.h"

void csv_field_text(GString *row, const char *text)
{
	printable_append_csv(g_string_append_c(row, ','), text ? text : "");
}

void csv_field_count(GString *row, uint64_t count)
{
	g_string_append_printf(row, ",\"%" PRIu64 "\"", count);
}

void csv_field_count_if(GString *row, bool is_known, uint64_t count)
{
	if (is_known)
		csv_field_count(row, count);
	else
		csv_field_text(row, NULL);
}
