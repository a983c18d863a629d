#include "client/base/notice_queue.h"

#include <fcntl.h>
#include <glib.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>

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

struct notice_queue {
	GThread *writer;
	GMutex lock;
	GCond has_changed;
	/* Of struct line. The first stays until it is written. */
	GQueue lines;
	size_t bytes;
	size_t left_out;
	bool is_behind;
	bool is_closing;
};

void notice_queue_bypass(FILE *stream, const char *line)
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

static void write_first_locked(struct notice_queue *queue)
{
	struct line *line = g_queue_peek_head(&queue->lines);

	g_mutex_unlock(&queue->lock);
	notice_queue_bypass(line->stream, line->text);
	g_mutex_lock(&queue->lock);
	queue->bytes -= strlen(line->text);
	g_free(g_queue_pop_head(&queue->lines));
	if (!queue->lines.length) {
		queue->is_behind = false;
		g_cond_broadcast(&queue->has_changed);
	}
}

static void *write_lines(void *data)
{
	struct notice_queue *queue = data;

	g_mutex_lock(&queue->lock);
	while (queue->lines.length || !queue->is_closing) {
		const struct line *line = g_queue_peek_head(&queue->lines);

		if (!line) {
			g_cond_wait(&queue->has_changed, &queue->lock);
		} else if (!queue->is_closing && is_crowded_pipe(line->fd)) {
			g_mutex_unlock(&queue->lock);
			g_usleep(PIPE_POLL_US);
			g_mutex_lock(&queue->lock);
		} else {
			write_first_locked(queue);
		}
	}
	g_mutex_unlock(&queue->lock);
	return NULL;
}

struct notice_queue *notice_queue_create(void)
{
	struct notice_queue *queue = g_new0(struct notice_queue, 1);
	sigset_t all, previous;

	g_mutex_init(&queue->lock);
	g_cond_init(&queue->has_changed);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	queue->writer = g_thread_new("acu-notices", write_lines, queue);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	return queue;
}

void notice_queue_add(struct notice_queue *queue, FILE *stream, const char *text, bool dispensable)
{
	size_t length = strlen(text);

	g_mutex_lock(&queue->lock);
	if (dispensable && queue->bytes >= WAITING_MAX_BYTES) {
		queue->left_out++;
	} else {
		struct line *line = g_malloc(sizeof(*line) + length + 1);

		line->stream = stream;
		line->fd = fileno_unlocked(stream);
		memcpy(line->text, text, length + 1);
		g_queue_push_tail(&queue->lines, line);
		queue->bytes += length;
		g_cond_broadcast(&queue->has_changed);
	}
	g_mutex_unlock(&queue->lock);
}

void notice_queue_catch_up(struct notice_queue *queue)
{
	g_mutex_lock(&queue->lock);
	while (queue->lines.length && !queue->is_behind) {
		if (g_cond_wait_until(&queue->has_changed, &queue->lock,
				      g_get_monotonic_time() + PATIENCE_US))
			continue;

		/* On a busy machine it may be the writer that has had no turn. */
		const struct line *line = g_queue_peek_head(&queue->lines);
		queue->is_behind = line && (!poll_once(line->fd) || is_crowded_pipe(line->fd));
	}
	g_mutex_unlock(&queue->lock);
}

size_t notice_queue_destroy(struct notice_queue *queue)
{
	size_t left_out = queue->left_out;

	g_mutex_lock(&queue->lock);
	queue->is_closing = true;
	g_cond_broadcast(&queue->has_changed);
	g_mutex_unlock(&queue->lock);
	g_thread_join(queue->writer);
	g_cond_clear(&queue->has_changed);
	g_mutex_clear(&queue->lock);
	g_free(queue);
	return left_out;
}
