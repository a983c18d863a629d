#include "client/base/notice.h"

#include "client/base/notice_queue.h"
#include "proto/text/printable.h"

static FILE *redirection;
static bool is_muted;
/* NULL while notices are written at once. */
static struct notice_queue *queue;

void notice_redirect(FILE *log)
{
	redirection = log;
}

void notice_mute(bool mute)
{
	is_muted = mute;
}

void notice_begin_queueing(void)
{
	if (!queue)
		queue = notice_queue_create();
}

void notice_catch_up(void)
{
	if (queue)
		notice_queue_catch_up(queue);
}

void notice_end_queueing(void)
{
	size_t left_out = queue ? notice_queue_destroy(g_steal_pointer(&queue)) : 0;

	if (left_out)
		notice(NOTICE_PROGRESS, "%zu lines of progress were left out, as nobody read them",
		       left_out);
}

static void put(FILE *stream, enum notice_level level, const char *line)
{
	if (queue)
		notice_queue_add(queue, stream, line, level == NOTICE_PROGRESS);
	else
		notice_queue_bypass(stream, line);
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

	if (redirection)
		put(redirection, level, line->str);
	if (!redirection ||
	    (level == NOTICE_ERROR && redirection != stdout && redirection != stderr))
		put(stderr, level, line->str);
}
