#include "client/notice.h"

#include "proto/support/printable.h"

static FILE *redirection;
static bool is_muted;

void notice_redirect(FILE *log)
{
	redirection = log;
}

void notice_mute(bool mute)
{
	is_muted = mute;
}

void notice(enum notice_level level, const char *format, ...)
{
	static const char *const prefixes[] = { [NOTICE_PROGRESS] = "==PROF== ",
						[NOTICE_WARNING] = "==WARNING== ",
						[NOTICE_ERROR] = "==ERROR== " };
	g_autoptr(GString) line = g_string_new(prefixes[level]);
	va_list arguments;

	if (is_muted)
		return;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	printable_append(line, text);
	g_string_append_c(line, '\n');

	/* Where both streams go to one place, neither may cut into a line of the other. */
	fflush(stdout);
	if (redirection) {
		fwrite(line->str, 1, line->len, redirection);
		fflush(redirection);
	}
	if (!redirection ||
	    (level == NOTICE_ERROR && redirection != stdout && redirection != stderr))
		fwrite(line->str, 1, line->len, stderr);
}
