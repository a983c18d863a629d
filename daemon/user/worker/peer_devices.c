#include "daemon/user/worker/peer_devices.h"

#include <errno.h>

#include "daemon/user/passes/runs.h"
#include "daemon/user/worker/catalogue.h"
#include "daemon/user/worker/conditions.h"
#include "daemon/user/worker/live.h"
#include "daemon/user/worker/relay.h"
#include "daemon/user/worker/telemetry.h"

static Acu__DevicePlan message_of_plan(const struct device *device, const struct pass_plan *passes)
{
	Acu__DevicePlan plan = ACU__DEVICE_PLAN__INIT;

	plan.device = device->id;
	plan.passes = passes->passes;
	plan.omits_guard = passes->omits_guard;
	plan.is_device_wide = passes->is_device_wide;
	plan.configuration.data = (uint8_t *)passes->configuration;
	plan.configuration.len = passes->configuration_bytes;
	plan.n_counters = passes->name_count;
	plan.counters = (char **)passes->names;
	return plan;
}

static void send_plan(struct session *session, size_t token)
{
	struct peer *peer = peer_find(session, token);

	if (!peer)
		return;

	struct device *device = session->devices->pdata[peer->unplanned->id];
	Acu__DevicePlan plan = message_of_plan(
		device, session->runs ? runs_choose_plan(session->runs, device) : &device->plan);

	peer->unplanned = NULL;
	plan.is_excluded = device->is_excluded;
	plan.samples_warps = source_plan_samples_warps(&device->source);
	plan.counts_instructions = source_plan_counts(&device->source);
	plan.series_passes = device_series_passes(device);
	plan.needs_records = device->needs_records;
	if (session->runs)
		runs_adapt_plan(session->runs, peer->intake.across_runs, device, &plan);
	TELL_AGENT(peer->channel, PLAN, plan, &plan);
}

int peer_on_plan_request(struct peer *peer, const Acu__PlanRequest *request)
{
	if (request->device >= peer->session->devices->len ||
	    (request->group != ACU__COUNTER_GROUP__FAST_COUNTERS &&
	     request->group != ACU__COUNTER_GROUP__GUARD_COUNTER))
		return -EPROTO;

	struct device *device = peer->session->devices->pdata[request->device];
	Acu__DevicePlan plan = message_of_plan(device, device_plan_group(device, request->group));
	return TELL_AGENT(peer->channel, PLAN, plan, &plan);
}

static int plan_device(struct peer *peer, const Acu__DeviceReport *report,
		       const Acu__SamplingAnswer *inspection)
{
	guint known = peer->session->devices->len;
	bool may_load = !peer->session->is_prepared && !known;
	int turn = may_load ? catalogue_begin_loading(peer->session) : -1;

	peer->unplanned = session_add_device(peer->session, report, inspection);
	if (may_load)
		catalogue_end_loading(turn);
	if (!peer->unplanned)
		return -EPROTO;
	if (peer->unplanned->id == known && peer->session->live)
		live_add_device(peer->session->live, peer->unplanned);
	telemetry_add(peer->session->telemetry, peer->unplanned, peer->pid);
	conditions_prepare(peer->session->conditions, peer->unplanned, peer->token, send_plan);
	return 0;
}

int peer_on_device(struct peer *peer, const Acu__DeviceReport *report)
{
	if (peer->unplanned || peer->inspected || peer->relay.device)
		return -EPROTO;
	if (!session_needs_inspection(peer->session, report))
		return plan_device(peer, report, NULL);
	peer->inspected = message_copy(&report->base);
	return relay_inspect(&peer->relay, report->uuid);
}

int peer_on_samples(struct session *session, const Acu__SamplingAnswer *answer)
{
	struct peer *peer = peer_find(session, answer->ticket);

	if (!peer)
		return 0;
	if (!peer->inspected)
		return relay_answer(&peer->relay, answer, peer->lease.counter_keeper);
	if (plan_device(peer, peer->inspected, answer))
		peer_refuse(peer, "too many devices");
	g_clear_pointer(&peer->inspected, message_free);
	return 0;
}
