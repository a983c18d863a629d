#include "client/base/notice.h"

#include <fcntl.h>
#include <glib.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>

#include "client/base/name_list.h"
#include "proto/text/printable.h"

/* Beyond this, lines of progress are left out. */
#define WAITING_MAX_BYTES (16 << 20)
/* A reader that takes nothing for this long is behind. */
#define PATIENCE_US (100 * G_TIME_SPAN_MILLISECOND)
#define PIPE_POLL_US (2 * G_TIME_SPAN_MILLISECOND)
/* The program may write to the same pipe, and would wait if we filled it. */
#define PIPE_SHARE_DIVISOR 4

struct line {
	FILE *stream;
	int fd;
	char text[];
};

/* A thread writes them, so that a reader that is slow or stopped holds up nothing else. */
static struct {
	/* NULL while notices are written at once. */
	GThread *writer;
	GMutex lock;
	GCond has_changed;
	/* Of struct line. The first stays until it is written. */
	GQueue lines;
	size_t bytes;
	size_t left_out;
	bool is_behind;
	bool is_closing;
} queue;
static FILE *redirection;
static bool is_muted;

static void write_line(FILE *stream, const char *line)
{
	/* Where both streams go to one place, neither may cut into a line of the other. */
	fflush(stdout);
	fputs(line, stream);
	fflush(stream);
}

static short poll_once(int fd)
{
	struct pollfd state = { .fd = fd, .events = POLLOUT };

	poll(&state, 1, 0);
	return state.revents;
}

static bool is_crowded_pipe(int fd)
{
	int capacity = fcntl(fd, F_GETPIPE_SZ), unread;

	return capacity > 0 && !ioctl(fd, FIONREAD, &unread) &&
	       unread > capacity / PIPE_SHARE_DIVISOR && !(poll_once(fd) & POLLERR);
}

static void write_first_locked(void)
{
	struct line *line = g_queue_peek_head(&queue.lines);

	g_mutex_unlock(&queue.lock);
	write_line(line->stream, line->text);
	g_mutex_lock(&queue.lock);
	queue.bytes -= strlen(line->text);
	g_free(g_queue_pop_head(&queue.lines));
	if (!queue.lines.length) {
		queue.is_behind = false;
		g_cond_broadcast(&queue.has_changed);
	}
}

static void *write_lines(void *unused)
{
	(void)unused;

	g_mutex_lock(&queue.lock);
	while (queue.lines.length || !queue.is_closing) {
		const struct line *line = g_queue_peek_head(&queue.lines);

		if (!line) {
			g_cond_wait(&queue.has_changed, &queue.lock);
		} else if (!queue.is_closing && is_crowded_pipe(line->fd)) {
			g_mutex_unlock(&queue.lock);
			g_usleep(PIPE_POLL_US);
			g_mutex_lock(&queue.lock);
		} else {
			write_first_locked();
		}
	}
	g_mutex_unlock(&queue.lock);
	return NULL;
}

void notice_begin_queueing(void)
{
	sigset_t all, previous;

	if (queue.writer)
		return;
	queue.is_closing = false;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	queue.writer = g_thread_new("acu-notices", write_lines, NULL);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

static void put(FILE *stream, enum notice_level level, const char *text)
{
	size_t length = strlen(text);

	if (!queue.writer) {
		write_line(stream, text);
		return;
	}

	g_mutex_lock(&queue.lock);
	if (level == NOTICE_PROGRESS && queue.bytes >= WAITING_MAX_BYTES) {
		queue.left_out++;
	} else {
		struct line *line = g_malloc(sizeof(*line) + length + 1);

		line->stream = stream;
		line->fd = fileno_unlocked(stream);
		memcpy(line->text, text, length + 1);
		g_queue_push_tail(&queue.lines, line);
		queue.bytes += length;
		g_cond_broadcast(&queue.has_changed);
	}
	g_mutex_unlock(&queue.lock);
}

void notice_catch_up(void)
{
	g_mutex_lock(&queue.lock);
	while (queue.lines.length && !queue.is_behind) {
		if (g_cond_wait_until(&queue.has_changed, &queue.lock,
				      g_get_monotonic_time() + PATIENCE_US))
			continue;

		/* On a busy machine it may be the writer that has had no turn. */
		const struct line *line = g_queue_peek_head(&queue.lines);
		queue.is_behind = line && (!poll_once(line->fd) || is_crowded_pipe(line->fd));
	}
	g_mutex_unlock(&queue.lock);
}

void notice_end_queueing(void)
{
	if (!queue.writer)
		return;

	g_mutex_lock(&queue.lock);
	queue.is_closing = true;
	g_cond_broadcast(&queue.has_changed);
	g_mutex_unlock(&queue.lock);
	g_thread_join(g_steal_pointer(&queue.writer));
	if (queue.left_out)
		notice(NOTICE_PROGRESS, "%zu lines of progress were left out, as nobody read them",
		       queue.left_out);
	queue.left_out = 0;
}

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

	if (redirection)
		put(redirection, level, line->str);
	if (!redirection ||
	    (level == NOTICE_ERROR && redirection != stdout && redirection != stderr))
		put(stderr, level, line->str);
}

char *notice_mask_metrics(const char *text)
{
	char *masked = g_strdup(text);

	for (char *word = masked; word && *word; word += *word != '\0') {
		char *end = word + strspn(word, METRIC_NAME_CHARACTERS);
		bool is_metric = g_strstr_len(word, end - word, "__") != NULL;

		for (; word < end; word++)
			*word = is_metric ? g_ascii_toupper(*word) : *word;
	}
	return masked;
}

void notice_about_metrics(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	g_autofree char *masked = notice_mask_metrics(text);
	notice(NOTICE_WARNING, "%s", masked);
}
