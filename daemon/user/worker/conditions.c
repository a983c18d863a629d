#include "daemon/user/worker/conditions.h"

#include <errno.h>

#include "daemon/user/worker/neighbours.h"
#include "proto/message.h"

/* No process has this token. */
#define LAST_LOOK 0

struct waiter {
	conditions_ready_fn then;
	size_t token;
};

/* The supervisor answers in order. */
struct conditions {
	struct session *session;
	struct neighbours *neighbours;
	/* Of struct waiter, one for each WatchRequest. */
	GQueue waiters;
	/* The numbers of the devices whose clocks were asked for: all, and those unanswered. */
	GHashTable *clocked_devices;
	GQueue unanswered_devices;
	bool is_resetting;
};

struct conditions *conditions_create(struct session *session)
{
	struct conditions *conditions = g_new0(struct conditions, 1);

	conditions->session = session;
	conditions->neighbours = neighbours_create(session->recorder);
	conditions->clocked_devices = g_hash_table_new(NULL, NULL);
	return conditions;
}

void conditions_destroy(struct conditions *conditions)
{
	neighbours_destroy(conditions->neighbours);
	g_queue_clear_full(&conditions->waiters, g_free);
	g_hash_table_unref(conditions->clocked_devices);
	g_queue_clear(&conditions->unanswered_devices);
	g_free(conditions);
}

void conditions_on_process(struct conditions *conditions, pid_t pid)
{
	neighbours_add_agent(conditions->neighbours, pid);
}

static int ask_for_clocks(const struct conditions *conditions, Acu__ClockRequest question)
{
	Acu__SupervisorRequest request =
		MESSAGE_WITH(ACU__SUPERVISOR_REQUEST, CLOCKS, clocks, &question);

	return channel_send(conditions->session->supervisor, &request.base);
}

static void ask_for_a_look(struct conditions *conditions, char *uuid, struct waiter waiter)
{
	Acu__WatchRequest question = ACU__WATCH_REQUEST__INIT;
	Acu__SupervisorRequest request =
		MESSAGE_WITH(ACU__SUPERVISOR_REQUEST, WATCH, watch, &question);

	question.device_uuid = uuid;
	g_queue_push_tail(&conditions->waiters, g_memdup2(&waiter, sizeof(waiter)));
	channel_send(conditions->session->supervisor, &request.base);
}

static void note_refusal(const struct conditions *conditions, unsigned device, const char *why)
{
	recorder_note(conditions->session->recorder, false,
		      "The clocks of device %u are not locked, so they may vary: %s.", device, why);
}

static void lock_clocks(struct conditions *conditions, const struct device *device)
{
	if (!g_hash_table_add(conditions->clocked_devices, GUINT_TO_POINTER(device->index)))
		return;
	if (!device->backend->open_devices) {
		note_refusal(conditions, device->index, "its back end has no control over them");
		return;
	}
	g_queue_push_tail(&conditions->unanswered_devices, GUINT_TO_POINTER(device->index));
	ask_for_clocks(conditions,
		       (Acu__ClockRequest)MESSAGE_WITH(ACU__CLOCK_REQUEST, LOCK_UUID, lock_uuid,
						       device->report->uuid));
}

void conditions_prepare(struct conditions *conditions, const struct device *device, size_t token,
			conditions_ready_fn then)
{
	if (!device->is_excluded && conditions->session->request->settings->lock_clocks)
		lock_clocks(conditions, device);
	if (!device->is_excluded && device->backend->open_devices)
		ask_for_a_look(conditions, device->report->uuid, (struct waiter){ then, token });
	else
		then(conditions->session, token);
}

void conditions_conclude(struct conditions *conditions, conditions_ready_fn then)
{
	ask_for_a_look(conditions, "", (struct waiter){ then, LAST_LOOK });
}

static void label_mps(const struct session *session, unsigned index)
{
	for (guint i = 0; i < session->devices->len; i++) {
		struct device *device = session->devices->pdata[i];

		device->is_under_mps |= device->index == index;
	}
	recorder_note(session->recorder, false,
		      "MPS runs on device %u. Counters there include the work of all its clients, "
		      "and that work can lengthen durations.",
		      index);
}

int conditions_on_watch(struct conditions *conditions, const Acu__WatchEvent *event)
{
	const Acu__SessionRequest *request = conditions->session->request;

	if (!event->is_answer) {
		if (request && event->has_mps)
			label_mps(conditions->session, event->device);
		if (request)
			neighbours_on_event(conditions->neighbours, event);
		return 0;
	}

	g_autofree struct waiter *waiter = g_queue_pop_head(&conditions->waiters);
	if (!waiter)
		return -EPROTO;
	if (waiter->token == LAST_LOOK && request && !request->settings->application_only)
		neighbours_note_missed(conditions->neighbours);
	waiter->then(conditions->session, waiter->token);
	return 0;
}

int conditions_on_reset(struct conditions *conditions, const Acu__ClockReset *reset)
{
	if (conditions->is_resetting || reset->n_devices > SESSION_MAX_DEVICES)
		return -EPROTO;
	conditions->is_resetting = true;
	return ask_for_clocks(conditions,
			      (Acu__ClockRequest)MESSAGE_WITH(ACU__CLOCK_REQUEST, RESET, reset,
							      (Acu__ClockReset *)reset));
}

static void note_lock(const struct conditions *conditions, unsigned device,
		      const Acu__ClockOutcome *outcome)
{
	g_autoptr(GString) text = g_string_new(NULL);

	g_string_printf(text, "The clocks of device %u are locked to their base", device);
	if (outcome->core_mhz)
		g_string_append_printf(text, "; its cores read %u MHz", outcome->core_mhz);
	if (outcome->memory_mhz)
		g_string_append_printf(text, "; its memory reads %u MHz", outcome->memory_mhz);
	g_string_append_c(text, '.');
	recorder_routine_note(conditions->session->recorder, text->str);
}

int conditions_on_clocks(struct conditions *conditions, const Acu__ClockAnswer *answer)
{
	if (answer->kind_case == ACU__CLOCK_ANSWER__KIND_RESET) {
		Acu__SessionMessage message =
			MESSAGE_WITH(ACU__SESSION_MESSAGE, CLOCK_RESET, clock_reset, answer->reset);

		return channel_send(conditions->session->client, &message.base);
	}
	if (answer->kind_case != ACU__CLOCK_ANSWER__KIND_LOCK ||
	    !conditions->unanswered_devices.length)
		return -EPROTO;

	unsigned device = GPOINTER_TO_UINT(g_queue_pop_head(&conditions->unanswered_devices));
	if (*answer->lock->refusal)
		note_refusal(conditions, device, answer->lock->refusal);
	else
		note_lock(conditions, device, answer->lock);
	return 0;
}
