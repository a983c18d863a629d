/* A peer reports a device, and gets its plan. */
#include <errno.h>

#include "daemon/user/passes/runs.h"
#include "daemon/user/session/session_devices.h"
#include "daemon/user/worker/conditions.h"
#include "daemon/user/worker/peer_parts.h"
#include "daemon/user/worker/telemetry.h"

static void send_plan(struct session *session, size_t token)
{
	struct peer *peer = g_hash_table_lookup(session->peers, GSIZE_TO_POINTER(token));
	Acu__DevicePlan plan = ACU__DEVICE_PLAN__INIT;

	if (!peer)
		return;

	const struct device *device = g_steal_pointer(&peer->unplanned);
	plan.device = device->id;
	plan.is_excluded = device->is_excluded;
	plan.passes = device->plan.passes;
	plan.is_device_wide = device->plan.is_device_wide;
	plan.samples_warps = source_plan_samples_warps(&device->source);
	plan.counts_instructions = source_plan_counts(&device->source);
	if (session->runs)
		runs_adapt_plan(session->runs, device, &plan);
	plan.configuration.data = (uint8_t *)device->plan.configuration;
	plan.configuration.len = device->plan.configuration_bytes;
	plan.n_counters = device->plan.name_count;
	plan.counters = (char **)device->plan.names;
	peer_reply(peer, (Acu__WorkerReply)MESSAGE_WITH(ACU__WORKER_REPLY, PLAN, plan, &plan));
}

static int plan_device(struct peer *peer, const Acu__DeviceReport *report,
		       const Acu__SamplingAnswer *inspection)
{
	peer->unplanned = session_add_device(peer->session, report, inspection);
	if (!peer->unplanned)
		return -EPROTO;
	telemetry_add(peer->session->telemetry, peer->unplanned, peer->pid,
		      peer->session->request->settings->trace_kinds);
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
	struct peer *peer = g_hash_table_lookup(session->peers, GSIZE_TO_POINTER(answer->ticket));

	if (!peer)
		return 0;
	if (!peer->inspected)
		return relay_answer(&peer->relay, answer);
	if (plan_device(peer, peer->inspected, answer))
		peer_refuse(peer, "too many devices");
	g_clear_pointer(&peer->inspected, message_free);
	return 0;
}
