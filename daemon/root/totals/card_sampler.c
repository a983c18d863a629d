/*
 * A turn is: plan, wait for the lease, start, read at each interval, and free. Planning is slow and
 * comes before the lease, so that a profile never waits for more than a start and a stop.
 */
#include "daemon/root/totals/card_sampler.h"

#include "daemon/root/counters/sampler_link.h"
#include "daemon/root/log.h"
#include "daemon/root/totals/totals.h"
#include "proto/support/clock.h"

/* Well within the time for which a profile waits for busy counters. */
#define YIELD_SECONDS 1
/* The counters of a killed program are busy for a moment, which is worth no warning. */
#define QUICK_RETRIES 8
#define QUICK_RETRY_US 300000
#define RETRY_SECONDS 10
#define REOPEN_MAX_RETRIES 64

#define ACTION(NAME) ACU__SAMPLING_ACTION__##NAME

struct card_sampler {
	struct lease_table *leases;
	char *uuid, *node;
	struct lease_standby standby;
	struct sampler_link *link;
	/* The actions that await their answers. */
	GQueue orders;
	/* Of GStrv. */
	GPtrArray *sets;
	unsigned set;
	struct timeval interval;
	struct event *tick, *pause, *deadline;
	bool is_leaving;
	bool has_failed;
	bool has_lost_samples;
	bool lacks_device;
	unsigned failures_in_a_row;
	struct totals totals;
	Acu__CardCounters state;
	/* The one of state's times that is running, or NULL, and since when. */
	double *gap;
	int64_t gap_start_ns;
	/* The time without a gap since the last reading. It becomes one if the next is lost. */
	double unread_seconds;
};

static void enter_gap(struct card_sampler *sampler, double *gap)
{
	double *running = sampler->gap ? sampler->gap : &sampler->unread_seconds;
	int64_t now = clock_now_ns();

	*running += (double)(now - sampler->gap_start_ns) / NS_PER_SECOND;
	sampler->gap = gap;
	sampler->gap_start_ns = now;
}

static void order(struct card_sampler *sampler, Acu__SamplingAction action)
{
	char **names = action == ACTION(PLAN_TOTALS) ? sampler->sets->pdata[sampler->set] : NULL;

	g_queue_push_tail(&sampler->orders, GINT_TO_POINTER(action));
	sampler_link_ask(sampler->link, action, names, names ? g_strv_length(names) : 0);
}

static void leave(struct card_sampler *sampler, double *gap)
{
	enter_gap(sampler, gap);
	if (sampler->is_leaving)
		return;
	sampler->is_leaving = true;
	evtimer_del(sampler->tick);
	evtimer_add(sampler->deadline, &(struct timeval){ .tv_sec = YIELD_SECONDS });
	if (!sampler->has_failed)
		order(sampler, ACTION(READ_TOTALS));
	order(sampler, ACTION(FREE_COUNTERS));
}

static void on_lease_event(void *owner, Acu__LeaseEvent__State state)
{
	struct card_sampler *sampler = owner;

	if (state == ACU__LEASE_EVENT__STATE__GRANTED) {
		order(sampler, ACTION(START_TOTALS));
	} else if (state == ACU__LEASE_EVENT__STATE__WANTED) {
		sampler->state.yields++;
		leave(sampler, &sampler->state.yielded_seconds);
	} else if (state == ACU__LEASE_EVENT__STATE__QUEUED) {
		enter_gap(sampler, &sampler->state.yielded_seconds);
	}
}

/* A sampler opens its device only once. That is costly, so a new one is tried ever more rarely. */
static bool is_time_to_reopen(unsigned failures)
{
	return !(failures & (failures - 1)) || failures % REOPEN_MAX_RETRIES == 0;
}

static void begin_turn(int fd, short events, void *data)
{
	struct card_sampler *sampler = data;
	(void)fd, (void)events;

	if (sampler->lacks_device && is_time_to_reopen(sampler->failures_in_a_row))
		sampler_link_give_up(sampler->link, "acud's sampler has no device");
	sampler->is_leaving = sampler->has_failed = false;
	order(sampler, ACTION(PLAN_TOTALS));
}

static void end_turn(struct card_sampler *sampler)
{
	struct timeval pause = { 0 };

	evtimer_del(sampler->deadline);
	lease_release(sampler->leases, sampler, 0);
	sampler->set = (sampler->set + 1) % sampler->sets->len;
	if (sampler->has_failed && sampler->failures_in_a_row < QUICK_RETRIES)
		pause.tv_usec = QUICK_RETRY_US;
	else if (sampler->has_failed)
		pause.tv_sec = RETRY_SECONDS;
	evtimer_add(sampler->pause, &pause);
}

static void on_tick(int fd, short events, void *data)
{
	struct card_sampler *sampler = data;
	(void)fd, (void)events;

	if (sampler->sets->len > 1)
		leave(sampler, &sampler->state.setup_seconds);
	else if (!sampler->orders.length)
		order(sampler, ACTION(READ_TOTALS));
}

static void on_deadline(int fd, short events, void *sampler)
{
	(void)fd, (void)events;
	sampler_link_give_up(((struct card_sampler *)sampler)->link,
			     "acud's sampler did not stop in time");
}

static void note_failure(struct card_sampler *sampler, const char *why)
{
	enter_gap(sampler, &sampler->state.failed_seconds);
	if (sampler->unread_seconds > 0 && !sampler->has_lost_samples) {
		log_line(LOG_WARNING, "card %u has lost samples, which is logged only once: %s",
			 sampler->state.card, why);
		sampler->has_lost_samples = true;
	}
	if (!sampler->has_failed && ++sampler->failures_in_a_row == QUICK_RETRIES)
		log_line(LOG_WARNING, "the counters of card %u are not monitored: %s",
			 sampler->state.card, why);
	sampler->has_failed = true;
	sampler->state.failed_seconds += sampler->unread_seconds;
	sampler->unread_seconds = 0;
}

static void on_idle_failure(void *owner, const char *why)
{
	struct card_sampler *sampler = owner;

	if (evtimer_pending(sampler->pause, NULL))
		return;
	if (!why) {
		order(sampler, ACTION(READ_TOTALS));
		return;
	}
	note_failure(sampler, why);
	evtimer_del(sampler->tick);
	end_turn(sampler);
}

static void take_reading(struct card_sampler *sampler, const Acu__SamplingAnswer *answer)
{
	char **names = sampler->sets->pdata[sampler->set];

	if (sampler->failures_in_a_row >= QUICK_RETRIES)
		log_line(LOG_INFO, "the counters of card %u are monitored again",
			 sampler->state.card);
	sampler->failures_in_a_row = 0;
	enter_gap(sampler, sampler->gap);
	sampler->unread_seconds = 0;
	if (answer->n_values == g_strv_length(names))
		totals_add(&sampler->totals, names, answer->values, answer->seconds);
}

static void on_answer(void *owner, const Acu__SamplingAnswer *answer)
{
	struct card_sampler *sampler = owner;
	Acu__SamplingAction action = GPOINTER_TO_INT(g_queue_pop_head(&sampler->orders));

	if (action == ACTION(PLAN_TOTALS))
		sampler->lacks_device = !*answer->chip;
	if (*answer->refusal)
		note_failure(sampler, answer->refusal);
	if (action == ACTION(FREE_COUNTERS) ||
	    (action == ACTION(PLAN_TOTALS) && *answer->refusal)) {
		end_turn(sampler);
	} else if (*answer->refusal) {
		leave(sampler, sampler->gap);
	} else if (action == ACTION(PLAN_TOTALS)) {
		lease_acquire(sampler->leases,
			      &(struct lease_claim){ .owner = sampler,
						     .user = (uid_t)-1,
						     .uuid = sampler->uuid,
						     .standby = &sampler->standby });
	} else if (action == ACTION(READ_TOTALS)) {
		take_reading(sampler, answer);
	} else if (!sampler->is_leaving) {
		enter_gap(sampler, NULL);
		evtimer_add(sampler->tick, &sampler->interval);
	}
}

struct card_sampler *card_sampler_create(struct event_base *loop, struct lease_table *leases,
					 const struct config *config,
					 const Acu__MachineDevice *device, unsigned card)
{
	struct card_sampler *sampler = g_new(struct card_sampler, 1);

	*sampler = (struct card_sampler){
		.leases = leases,
		.uuid = g_strdup(device->uuid),
		.node = g_strdup(device->node),
		.link = sampler_link_create(loop, device->uuid, on_answer, on_idle_failure,
					    sampler),
		.sets = counter_profile_sets_of(config->profile, card),
		.interval.tv_sec = config->limits[LIMIT_INTERVAL_SECONDS],
		.tick = event_new(loop, -1, EV_PERSIST, on_tick, sampler),
		.pause = evtimer_new(loop, begin_turn, sampler),
		.deadline = evtimer_new(loop, on_deadline, sampler),
		.state = ACU__CARD_COUNTERS__INIT,
		.gap = &sampler->state.setup_seconds,
		.gap_start_ns = clock_now_ns(),
	};
	sampler->standby = (struct lease_standby){ on_lease_event, sampler->node };
	sampler->state.card = card;
	totals_init(&sampler->totals);
	sampler_link_keep(sampler->link, true);
	begin_turn(-1, 0, sampler);
	return sampler;
}

void card_sampler_destroy(struct card_sampler *sampler)
{
	sampler_link_destroy(sampler->link);
	lease_release(sampler->leases, sampler, 0);
	event_free(sampler->tick);
	event_free(sampler->pause);
	event_free(sampler->deadline);
	totals_finish(&sampler->totals);
	g_queue_clear(&sampler->orders);
	g_ptr_array_unref(sampler->sets);
	g_free(sampler->uuid);
	g_free(sampler->node);
	g_free(sampler);
}

Acu__CardCounters *card_sampler_state(struct card_sampler *sampler)
{
	enter_gap(sampler, sampler->gap);
	sampler->state.is_sampling = !sampler->gap;
	sampler->state.n_counters = sampler->totals.shown->len;
	sampler->state.counters = (Acu__CounterTotal **)sampler->totals.shown->pdata;
	return &sampler->state;
}
