#include "daemon/root/supervisor/exporter_link.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

#include "daemon/root/log.h"
#include "monitoring.pb-c.h"
#include "proto/support/spawn.h"

/* However many scrapes come, they take little of the loop that sessions share. */
#define SCRAPE_PAUSE_US 50000
#define RESTART_SECONDS 1
#define QUERY_MAX_BYTES 64

struct exporter_link {
	struct event_base *loop;
	int listener;
	unsigned interval_seconds;
	scrape_fn send_scrape;
	void *owner;
	/* NULL while no exporter runs. */
	struct channel *channel;
	/* 0 once it is reaped. */
	GPid pid;
	struct event *pause, *restart;
	bool is_asked;
};

static void answer(int fd, short events, void *data)
{
	struct exporter_link *link = data;
	(void)fd, (void)events;

	if (!link->is_asked || !link->channel)
		return;
	link->is_asked = false;
	link->send_scrape(link->owner, link->channel);
	evtimer_add(link->pause, &(struct timeval){ .tv_usec = SCRAPE_PAUSE_US });
}

static int on_query(void *owner, void *query)
{
	struct exporter_link *link = owner;
	(void)query;

	if (link->is_asked || channel_unsent_bytes(link->channel))
		return -EPROTO;
	link->is_asked = true;
	if (!evtimer_pending(link->pause, NULL))
		answer(-1, 0, link);
	return 0;
}

static void on_end(void *owner, int error)
{
	struct exporter_link *link = owner;
	(void)error;

	log_line(LOG_WARNING, "the exporter has ended, and is started again");
	g_clear_pointer(&link->channel, channel_destroy);
	link->is_asked = false;
	kill(link->pid, SIGKILL);
	evtimer_add(link->restart, &(struct timeval){ .tv_sec = RESTART_SECONDS });
}

static void spawn(struct exporter_link *link)
{
	static const struct channel_handlers handlers = { &acu__scrape_query__descriptor, on_query,
							  on_end };
	g_autofree char *interval = g_strdup_printf("%u", link->interval_seconds);
	g_autoptr(GError) error = NULL;
	int fd = spawn_acud(
		(struct spawn){ "--exporter", interval, .fds = &link->listener, .fd_count = 1 },
		&link->pid, &error);

	if (fd < 0) {
		log_line(LOG_ERR, "cannot start the exporter: %s", error->message);
		return;
	}
	link->channel = channel_create(link->loop, fd, &handlers, link);
	channel_set_limits(link->channel,
			   (struct channel_limits){ QUERY_MAX_BYTES, QUERY_MAX_BYTES });
}

/* A process that is stuck in the driver dies late, so nothing waits for it. */
static void start(int fd, short events, void *data)
{
	struct exporter_link *link = data;
	(void)fd, (void)events;

	if (link->pid && waitpid(link->pid, NULL, WNOHANG))
		link->pid = 0;
	if (!link->pid)
		spawn(link);
	if (!link->channel)
		evtimer_add(link->restart, &(struct timeval){ .tv_sec = RESTART_SECONDS });
}

struct exporter_link *exporter_link_create(struct event_base *loop, int listener,
					   unsigned interval_seconds, scrape_fn send_scrape,
					   void *owner)
{
	struct exporter_link *link = g_new(struct exporter_link, 1);

	*link = (struct exporter_link){ loop,
					listener,
					interval_seconds,
					send_scrape,
					owner,
					.pause = evtimer_new(loop, answer, link),
					.restart = evtimer_new(loop, start, link) };
	start(-1, 0, link);
	return link;
}

void exporter_link_destroy(struct exporter_link *link)
{
	g_clear_pointer(&link->channel, channel_destroy);
	if (link->pid) {
		kill(link->pid, SIGKILL);
		waitpid(link->pid, NULL, 0);
	}
	event_free(link->pause);
	event_free(link->restart);
	g_free(link);
}
