#include "daemon/root/log.h"

#include <stdbool.h>
#include <stdio.h>
#include <systemd/sd-journal.h>
#include <unistd.h>

#include "proto/text/printable.h"

static enum {
	TO_NOWHERE,
	TO_JOURNAL,
	TO_STANDARD_ERROR,
} destination;

void log_open(void)
{
	destination = g_log_writer_is_journald(STDERR_FILENO) ? TO_JOURNAL : TO_STANDARD_ERROR;
}

void log_line(int priority, const char *format, ...)
{
	char text[LOG_LINE_MAX_BYTES];
	va_list arguments;

	if (destination == TO_NOWHERE)
		return;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);

	g_autoptr(GString) line = g_string_new(NULL);
	printable_append(line, text);
	if (destination == TO_JOURNAL)
		sd_journal_print(priority, "%s", line->str);
	else
		fprintf(stderr, "acud: %s\n", line->str);
}
