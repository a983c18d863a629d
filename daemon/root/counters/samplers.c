#include "daemon/root/counters/samplers.h"

#include <errno.h>

#include "daemon/backends/sampling.h"
#include "daemon/root/counters/sampler_link.h"
#include "daemon/root/watch/guard.h"

#define COUNTER_NAME_MAX_BYTES 256
#define SESSION_MAX_PENDING_STEPS 1024

#define WHY_NO_LEASE "the counters have gone to another process"

struct lease {
	const struct caller *caller;
	uint64_t ticket;
	/* Never used twice. */
	uint64_t serial;
	/* NULL until it has taken a step. */
	struct device_sampler *sampler;
	bool is_waiting;
	/* From the start of a pass to its answer. */
	struct guard *guard;
};

/* A request that is with a sampler. */
struct step {
	/* NULL if nobody waits for the answer. */
	const struct caller *caller;
	uint64_t ticket;
	uint64_t lease_serial;
	Acu__SamplingAction action;
};

/* Made only for a device on which a process was seen, so there are few. */
struct device_sampler {
	struct samplers *samplers;
	char *uuid;
	struct sampler_link *link;
	GQueue pending_steps;
};

struct samplers {
	struct event_base *loop;
	struct watch *watch;
	/* Both by UUID. */
	GHashTable *leases;
	GHashTable *by_device;
	uint64_t last_serial;
};

static void refuse(const struct caller *caller, uint64_t ticket, const char *why)
{
	Acu__SamplingAnswer refusal = ACU__SAMPLING_ANSWER__INIT;

	refusal.ticket = ticket;
	refusal.refusal = (char *)why;
	CALLER_SEND(caller, SAMPLING, sampling, &refusal);
}

static const char *check_guard(const struct lease *lease)
{
	const char *why = guard_refusal(lease->guard);

	if (why)
		caller_log(lease->caller, "device-wide samples withheld: %s", why);
	return why;
}

/* The one place where samples leave acud. Returns why they may not. */
static const char *conclude_step(const struct device_sampler *sampler, const struct step *step)
{
	struct lease *lease = g_hash_table_lookup(sampler->samplers->leases, sampler->uuid);

	if (!lease || lease->serial != step->lease_serial)
		return WHY_NO_LEASE;
	lease->is_waiting = false;
	if (step->action != ACU__SAMPLING_ACTION__END_PASS &&
	    step->action != ACU__SAMPLING_ACTION__READ_BURST)
		return NULL;

	const char *why = check_guard(lease);
	g_clear_pointer(&lease->guard, guard_destroy);
	return why;
}

static void on_answer(void *owner, const Acu__SamplingAnswer *result)
{
	struct device_sampler *sampler = owner;
	g_autofree struct step *step = g_queue_pop_head(&sampler->pending_steps);
	Acu__SamplingAnswer answer = *result;

	if (!step->caller)
		return;
	answer.ticket = step->ticket;

	const char *why =
		step->action == ACU__SAMPLING_ACTION__INSPECT ? NULL : conclude_step(sampler, step);
	if (why)
		refuse(step->caller, step->ticket, why);
	else
		CALLER_SEND(step->caller, SAMPLING, sampling, &answer);
}

static void sampler_destroy(void *data)
{
	struct device_sampler *sampler = data;

	sampler_link_destroy(sampler->link);
	g_queue_clear_full(&sampler->pending_steps, g_free);
	g_free(sampler->uuid);
	g_free(sampler);
}

static struct device_sampler *sampler_of(struct samplers *samplers, const char *uuid)
{
	struct device_sampler *sampler = g_hash_table_lookup(samplers->by_device, uuid);

	if (sampler)
		return sampler;
	sampler = g_new(struct device_sampler, 1);
	*sampler = (struct device_sampler){
		samplers, g_strdup(uuid),
		sampler_link_create(samplers->loop, uuid, on_answer, NULL, sampler), G_QUEUE_INIT
	};
	g_hash_table_insert(samplers->by_device, sampler->uuid, sampler);
	return sampler;
}

/* `request` is NULL for a step that has nothing but its action. */
static void send_step(struct device_sampler *sampler, struct step step,
		      const Acu__SamplingRequest *request)
{
	g_queue_push_tail(&sampler->pending_steps, g_memdup2(&step, sizeof(step)));
	sampler_link_forward(sampler->link,
			     request ? request : &(Acu__SamplingRequest){ .action = step.action });
}

static const char *why_not_allowed(struct samplers *samplers, const struct caller *caller,
				   const char *uuid)
{
	const char *why = *caller->rights.why_no_sampling
				  ? caller->rights.why_no_sampling
				  : watch_why_not_on_device(samplers->watch, caller, uuid);

	if (why)
		caller_log(caller, "device-wide counters refused: %s", why);
	return why;
}

static int inspect(struct samplers *samplers, const struct caller *caller,
		   const Acu__SamplingRequest *request)
{
	const char *why = why_not_allowed(samplers, caller, request->device_uuid);
	unsigned waiting = 0;

	if (why) {
		refuse(caller, request->ticket, why);
		return 0;
	}

	struct device_sampler *sampler = sampler_of(samplers, request->device_uuid);
	for (const GList *item = sampler->pending_steps.head; item; item = item->next)
		waiting += ((const struct step *)item->data)->caller == caller;
	if (waiting >= SESSION_MAX_PENDING_STEPS)
		return -ENOSPC;
	caller_log(caller, "device-wide counters granted");
	send_step(sampler, (struct step){ caller, request->ticket, 0, request->action }, NULL);
	return 0;
}

static const char *begin_pass(struct samplers *samplers, struct lease *lease, const char *uuid)
{
	const char *why = why_not_allowed(samplers, lease->caller, uuid);

	g_clear_pointer(&lease->guard, guard_destroy);
	if (why)
		return why;
	lease->guard = guard_create(samplers->watch, lease->caller, uuid);
	why = check_guard(lease);
	if (why) {
		g_clear_pointer(&lease->guard, guard_destroy);
	} else {
		lease->sampler = sampler_of(samplers, uuid);
		sampler_link_keep(lease->sampler->link, true);
	}
	return why;
}

static bool begins_pass(Acu__SamplingAction action)
{
	return action == ACU__SAMPLING_ACTION__BEGIN_PASS ||
	       action == ACU__SAMPLING_ACTION__START_BURST;
}

static bool is_well_formed(const Acu__SamplingRequest *request)
{
	if (!begins_pass(request->action))
		return !request->n_counters &&
		       ((unsigned)request->action <= ACU__SAMPLING_ACTION__FREE_COUNTERS ||
			request->action == ACU__SAMPLING_ACTION__READ_BURST);
	for (size_t i = 0; i < request->n_counters; i++)
		if (strlen(request->counters[i]) > COUNTER_NAME_MAX_BYTES)
			return false;
	return request->n_counters && request->n_counters <= SAMPLING_PASS_MAX_COUNTERS;
}

int samplers_on_request(struct samplers *samplers, const struct caller *caller,
			const Acu__SamplingRequest *request)
{
	struct lease *lease = g_hash_table_lookup(samplers->leases, request->device_uuid);
	bool frees = request->action == ACU__SAMPLING_ACTION__FREE_COUNTERS;
	const char *why = NULL;

	if (!is_well_formed(request))
		return -EPROTO;
	if (request->action == ACU__SAMPLING_ACTION__INSPECT)
		return inspect(samplers, caller, request);

	if (!lease || lease->caller != caller || lease->ticket != request->ticket)
		why = WHY_NO_LEASE;
	else if (lease->is_waiting)
		return -EPROTO;
	else if (begins_pass(request->action))
		why = begin_pass(samplers, lease, request->device_uuid);
	else if (frees ? !lease->sampler : !lease->guard)
		why = "no pass has begun";
	if (why) {
		refuse(caller, request->ticket, why);
		return 0;
	}
	lease->is_waiting = true;
	send_step(lease->sampler,
		  (struct step){ caller, request->ticket, lease->serial, request->action },
		  request);
	return 0;
}

static void lease_destroy(void *data)
{
	struct lease *lease = data;

	g_clear_pointer(&lease->guard, guard_destroy);
	g_free(lease);
}

void samplers_on_lease(struct samplers *samplers, const struct caller *caller, uint64_t ticket,
		       const char *uuid, bool is_held)
{
	const struct lease *last = g_hash_table_lookup(samplers->leases, uuid);
	const struct lease next = { caller, ticket, .serial = ++samplers->last_serial };

	if (!is_held && (!last || last->caller != caller || last->ticket != ticket))
		return;
	if (last && last->sampler) {
		send_step(last->sampler,
			  (struct step){ .action = ACU__SAMPLING_ACTION__FREE_COUNTERS }, NULL);
		sampler_link_keep(last->sampler->link, false);
	}
	if (is_held)
		g_hash_table_insert(samplers->leases, g_strdup(uuid),
				    g_memdup2(&next, sizeof(next)));
	else
		g_hash_table_remove(samplers->leases, uuid);
}

void samplers_remove_session(struct samplers *samplers, const struct caller *caller)
{
	GHashTableIter by_device;
	struct device_sampler *sampler;

	g_hash_table_iter_init(&by_device, samplers->by_device);
	while (g_hash_table_iter_next(&by_device, NULL, (void **)&sampler)) {
		for (GList *item = sampler->pending_steps.head; item; item = item->next) {
			struct step *step = item->data;

			if (step->caller == caller)
				step->caller = NULL;
		}
	}
}

struct samplers *samplers_create(struct event_base *loop, struct watch *watch)
{
	struct samplers *samplers = g_new(struct samplers, 1);

	*samplers = (struct samplers){
		.loop = loop,
		.watch = watch,
		.leases = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, lease_destroy),
		.by_device = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, sampler_destroy),
	};
	return samplers;
}

void samplers_destroy(struct samplers *samplers)
{
	g_hash_table_unref(samplers->leases);
	g_hash_table_unref(samplers->by_device);
	g_free(samplers);
}
