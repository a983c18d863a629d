#include "daemon/user/passes/held_launches.h"

/* Beyond these, the oldest goes into the report as it is. */
#define LAUNCHES_MAX 4096
#define ENTRIES_MAX (1 << 20)
/* Longer than a window may stay open and then be replayed. */
#define IDLE_SECONDS 30

struct held_launch {
	/* A copy, which points to the members below. */
	struct finished_launch finished;
	double *values;
	bool *is_borrowed;
	char *missing_reason;
	struct source_counters source;
	struct round_state round;
};

static size_t entry_count_of(const struct held_launch *launch)
{
	return launch->source.entries ? launch->source.entries->len : 0;
}

static void hold(struct held_launches *held, struct finished_launch *launch,
		 struct round_state round)
{
	struct held_launch *copy = g_new(struct held_launch, 1);
	const struct measurement *measurement = &launch->measurement;
	size_t count = evaluator_counters(launch->device->evaluator)->len;

	if (!launch->is_announced)
		recorder_announce(held->recorder, launch, launch->passes);
	*copy = (struct held_launch){ finished_launch_copy(launch),
				      g_memdup2(measurement->counters, count * sizeof(double)),
				      g_memdup2(measurement->is_borrowed, count * sizeof(bool)),
				      g_strdup(measurement->missing_reason), .round = round };
	if (launch->source)
		source_counters_add(&copy->source, launch->source);
	copy->finished.measurement.counters = copy->values;
	copy->finished.measurement.is_borrowed = copy->is_borrowed;
	copy->finished.measurement.missing_reason = copy->missing_reason;
	copy->finished.source = &copy->source;
	held->entry_count += entry_count_of(copy);
	g_queue_push_tail(&held->queue, copy);
}

static void record_oldest(struct held_launches *held)
{
	g_autofree struct held_launch *oldest = g_queue_pop_head(&held->queue);

	recorder_kernel(held->recorder, &oldest->finished);
	finished_launch_free_copy(&oldest->finished);
	g_free(oldest->missing_reason);
	g_free(oldest->is_borrowed);
	held->entry_count -= entry_count_of(oldest);
	source_counters_finish(&oldest->source);
	g_free(oldest->values);
}

static void complete(struct held_launches *held, struct rotation *rotation)
{
	for (const GList *link = held->queue.head; link; link = link->next) {
		struct held_launch *launch = link->data;

		if (launch->round.awaited != rotation)
			continue;
		rotation_complete(launch->round, &launch->finished, launch->values);
		launch->finished.measurement.missing_reason = "";
		launch->round.awaited = NULL;
	}
}

static bool is_oldest_due(const struct held_launches *held)
{
	const struct held_launch *oldest = held->queue.head ? held->queue.head->data : NULL;

	return oldest && (!oldest->round.awaited || held->queue.length > LAUNCHES_MAX ||
			  held->entry_count > ENTRIES_MAX);
}

static void record_all(struct held_launches *held)
{
	while (held->queue.length)
		record_oldest(held);
}

static void on_idle(int fd, short events, void *held)
{
	(void)fd, (void)events;
	record_all(held);
}

static void restart_idleness(struct held_launches *held)
{
	evtimer_del(held->idleness);
	if (held->queue.length && !held->waits_for_lease)
		evtimer_add(held->idleness, &(struct timeval){ .tv_sec = IDLE_SECONDS });
}

void held_launches_follow_lease(struct held_launches *held, bool is_waiting)
{
	held->waits_for_lease = is_waiting;
	restart_idleness(held);
}

void held_launches_init(struct held_launches *held, struct recorder *recorder,
			struct event_base *loop)
{
	*held = (struct held_launches){ recorder, .idleness = evtimer_new(loop, on_idle, held) };
}

void held_launches_finish(struct held_launches *held)
{
	record_all(held);
	event_free(held->idleness);
}

void held_launches_add(struct held_launches *held, struct finished_launch *launch,
		       struct round_state round)
{
	/* A series is too large to keep. */
	if (launch->series && launch->device->series)
		record_all(held);
	if (round.completed)
		complete(held, round.completed);
	if (!round.awaited && !held->queue.length) {
		recorder_kernel(held->recorder, launch);
		return;
	}
	hold(held, launch, round);
	while (is_oldest_due(held))
		record_oldest(held);
	restart_idleness(held);
}
