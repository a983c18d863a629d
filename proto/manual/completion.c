#include "proto/manual/completion.h"

void completion_append_tables(GString *text, const struct option_entry *table, size_t count)
{
	g_autoptr(GString) long_forms = g_string_new(NULL);

	g_string_append(text, "local -A arguments=(\n");
	for (const struct option_entry *entry = table; entry < table + count; entry++) {
		if (!entry->name || !entry->help)
			continue;

		g_autofree char *argument = g_shell_quote(option_argument(entry));
		g_string_append_printf(text, "\t\t[--%s]=%s\n", entry->name, argument);
		if (entry->letter)
			g_string_append_printf(long_forms, "\t\t[-%c]=--%s\n", entry->letter,
					       entry->name);
	}
	g_string_append_printf(text, "\t)\n\tlocal -A long_forms=(\n%s\t)\n", long_forms->str);
}
