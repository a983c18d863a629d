#include "daemon/root/supervisor/monitoring.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

#include "daemon/base/process.h"
#include "daemon/root/totals/card_sampler.h"
#include "daemon/root/totals/dispatch_table.h"
#include "proto/support/clock.h"
#include "proto/support/spawn.h"

#define JOB_SERIES_IDLE_NS (600 * NS_PER_SECOND)
#define SERIES_IDLE_NS (NS_PER_SECOND * 24 * 3600)
/* However many scrapes come, they take little of the loop that sessions share. */
#define SCRAPE_PAUSE_US 50000
#define RESTART_SECONDS 1
#define QUERY_MAX_BYTES 64

struct monitoring {
	struct event_base *loop;
	struct requests *requests;
	/* Of struct card_sampler. */
	GPtrArray *cards;
	char *saved_path;
	int listener;
	unsigned interval_seconds;
	/* The exporter is trusted no more than a worker. NULL while none runs. */
	struct channel *exporter;
	/* 0 once it is reaped. */
	GPid pid;
	struct event *pause, *restart;
	bool is_asked;
};

static void send_scrape(const struct monitoring *monitoring)
{
	struct requests *requests = monitoring->requests;
	g_autoptr(GPtrArray) cards = g_ptr_array_new();
	g_autoptr(GPtrArray) claims = lease_table_claims(requests->leases);
	Acu__Dispatches dispatches = dispatch_table_totals(requests->dispatches);
	Acu__Scrape scrape = ACU__SCRAPE__INIT;

	for (guint i = 0; i < monitoring->cards->len; i++)
		g_ptr_array_add(cards, card_sampler_state(monitoring->cards->pdata[i]));
	for (guint i = 0; i < claims->len; i++) {
		const struct lease_claim *claim = claims->pdata[i];

		scrape.held_leases += claim->is_held;
		scrape.lease_waiters += !claim->is_held && !claim->is_forfeit;
	}
	scrape.sessions = requests->sessions.length;
	for (const GList *link = requests->sessions.head; link; link = link->next)
		scrape.queued_sessions += ((struct supervised *)link->data)->entry.state == QUEUED;
	scrape.service_counts = &requests->service_counts;
	scrape.n_cards = cards->len;
	scrape.cards = (Acu__CardCounters **)cards->pdata;
	scrape.dispatches = &dispatches;
	channel_send(monitoring->exporter, &scrape.base);
}

static void answer(int fd, short events, void *data)
{
	struct monitoring *monitoring = data;
	(void)fd, (void)events;

	if (!monitoring->is_asked || !monitoring->exporter)
		return;
	monitoring->is_asked = false;
	send_scrape(monitoring);
	evtimer_add(monitoring->pause, &(struct timeval){ .tv_usec = SCRAPE_PAUSE_US });
}

static int on_query(void *owner, void *query)
{
	struct monitoring *monitoring = owner;
	(void)query;

	if (monitoring->is_asked || channel_unsent_bytes(monitoring->exporter))
		return -EPROTO;
	monitoring->is_asked = true;
	if (!evtimer_pending(monitoring->pause, NULL))
		answer(-1, 0, monitoring);
	return 0;
}

static void on_end(void *owner, int error)
{
	struct monitoring *monitoring = owner;
	(void)error;

	log_line(LOG_WARNING, "the exporter has ended, and is started again");
	g_clear_pointer(&monitoring->exporter, channel_destroy);
	monitoring->is_asked = false;
	kill(monitoring->pid, SIGKILL);
	evtimer_add(monitoring->restart, &(struct timeval){ .tv_sec = RESTART_SECONDS });
}

static void spawn_exporter(struct monitoring *monitoring)
{
	static const struct channel_handlers handlers = { &acu__scrape_query__descriptor, on_query,
							  on_end };
	g_autofree char *interval = g_strdup_printf("%u", monitoring->interval_seconds);
	g_autoptr(GError) error = NULL;
	int fd = spawn_acud((struct spawn){ "--exporter", interval, .fds = &monitoring->listener,
					    .fd_count = 1 },
			    &monitoring->pid, &error);

	if (fd < 0) {
		log_line(LOG_ERR, "cannot start the exporter: %s", error->message);
		return;
	}
	monitoring->exporter = channel_create(monitoring->loop, fd, &handlers, monitoring);
	channel_set_limits(monitoring->exporter,
			   (struct channel_limits){ QUERY_MAX_BYTES, QUERY_MAX_BYTES });
}

/* A process that is stuck in the driver dies late, so nothing waits for it. */
static void start(int fd, short events, void *data)
{
	struct monitoring *monitoring = data;
	(void)fd, (void)events;

	if (monitoring->pid && waitpid(monitoring->pid, NULL, WNOHANG))
		monitoring->pid = 0;
	if (!monitoring->pid)
		spawn_exporter(monitoring);
	if (!monitoring->exporter)
		evtimer_add(monitoring->restart, &(struct timeval){ .tv_sec = RESTART_SECONDS });
}

struct monitoring *monitoring_create(struct event_base *loop, struct requests *requests,
				     const struct config *config, int listener)
{
	struct monitoring *monitoring = g_new(struct monitoring, 1);
	unsigned interval_seconds = config->limits[LIMIT_INTERVAL_SECONDS];

	requests->dispatches = dispatch_table_create((struct dispatch_limits){
		config->shows_kernel_names ? config->limits[LIMIT_KERNEL_SERIES] : 0,
		config->limits[LIMIT_KERNEL_SERIES_PER_USER], SERIES_IDLE_NS, JOB_SERIES_IDLE_NS });
	*monitoring = (struct monitoring){
		loop,
		requests,
		g_ptr_array_new_with_free_func((GDestroyNotify)card_sampler_destroy),
		g_build_filename(requests->clock_policy.state_folder, "dispatches", NULL),
		listener,
		interval_seconds,
		.pause = evtimer_new(loop, answer, monitoring),
		.restart = evtimer_new(loop, start, monitoring)
	};
	dispatch_table_restore(requests->dispatches, monitoring->saved_path);
	start(-1, 0, monitoring);

	g_autoptr(GPtrArray) devices = config->profile ? backend_list_all_devices() : NULL;
	for (guint card = 0; devices && card < devices->len; card++)
		if (backend_find(((Acu__MachineDevice *)devices->pdata[card])->backend)->sampling)
			g_ptr_array_add(monitoring->cards,
					card_sampler_create(loop, requests->leases, config,
							    devices->pdata[card], card));
	return monitoring;
}

void monitoring_destroy(struct monitoring *monitoring)
{
	g_clear_pointer(&monitoring->exporter, channel_destroy);
	if (monitoring->pid) {
		kill(monitoring->pid, SIGKILL);
		process_reap_briefly(monitoring->pid);
	}
	event_free(monitoring->pause);
	event_free(monitoring->restart);
	g_ptr_array_unref(monitoring->cards);
	dispatch_table_save(monitoring->requests->dispatches, monitoring->saved_path);
	g_free(monitoring->saved_path);
	g_clear_pointer(&monitoring->requests->dispatches, dispatch_table_destroy);
	g_free(monitoring);
}
