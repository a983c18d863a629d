#include "client/rules/template.h"

#include <math.h>

#include "client/format/format.h"
#include "proto/support/failure.h"

void template_append_number(GString *text, double value)
{
	char number[FORMATTED_BYTES];
	const char *format = fabs(value) < 1 ? "%.2g" : "%.1f";

	if (fabs(value) >= 100)
		format = "%.0f";
	g_ascii_formatd(number, sizeof(number), format, value);
	g_string_append_len(text, number,
			    (gssize)strlen(number) - (g_str_has_suffix(number, ".0") ? 2 : 0));
}

char *template_fill(const char *text, template_reader *read, void *context, GError **error)
{
	g_autoptr(GString) filled = g_string_new(NULL);

	for (const char *at = text; *at; at++) {
		if (g_str_has_prefix(at, "{{") || g_str_has_prefix(at, "}}")) {
			g_string_append_c(filled, *at++);
			continue;
		}
		if (*at != '{') {
			g_string_append_c(filled, *at);
			continue;
		}

		const char *end = strchr(at, '}');
		if (!end) {
			failure_set(error, "this text has a '{' that is never closed");
			return NULL;
		}

		g_autofree char *expression = g_strndup(at + 1, end - at - 1);
		double value = read(context, expression, error);
		if (isnan(value))
			return NULL;
		template_append_number(filled, value);
		at = end;
	}
	return g_string_free(g_steal_pointer(&filled), false);
}
