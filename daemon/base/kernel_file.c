#include "daemon/base/kernel_file.h"

#include <glib.h>

char *kernel_file_read(const char *path_format, ...)
{
	va_list arguments;
	char *text = NULL;

	va_start(arguments, path_format);
	g_autofree char *path = g_strdup_vprintf(path_format, arguments);
	va_end(arguments);
	return g_file_get_contents(path, &text, NULL, NULL) ? text : NULL;
}

int64_t kernel_file_number(const char *text, const char *label)
{
	g_autofree char *line = g_strconcat("\n", label, NULL);
	const char *found = text ? strstr(text, line) : NULL;

	return found ? g_ascii_strtoll(found + strlen(line), NULL, 10) : 0;
}
