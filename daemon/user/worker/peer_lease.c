/* A peer's lease on a device's counters. */
#include <errno.h>

#include "daemon/user/session/hang.h"
#include "daemon/user/worker/peer_parts.h"

int peer_request_lease(struct peer *peer, uint32_t device_id)
{
	const GPtrArray *devices = peer->session->devices;
	Acu__LeaseRequest lease = ACU__LEASE_REQUEST__INIT;

	if (device_id >= devices->len || peer->has_lease_ticket)
		return -EPROTO;
	peer->leased = devices->pdata[device_id];
	peer->has_lease_ticket = true;
	peer->is_lease_forfeit = false;
	lease.ticket = peer->token;
	lease.device_uuid = peer->leased->report->uuid;

	Acu__SupervisorRequest request =
		MESSAGE_WITH(ACU__SUPERVISOR_REQUEST, ACQUIRE, acquire, &lease);
	return channel_send(peer->session->supervisor, &request.base);
}

int peer_release_lease(struct peer *peer)
{
	Acu__SupervisorRequest request =
		MESSAGE_WITH(ACU__SUPERVISOR_REQUEST, RELEASE, release, peer->token);

	peer->holds_lease = peer->is_lease_forfeit = false;
	if (!peer->has_lease_ticket)
		return 0;
	peer->has_lease_ticket = false;
	return channel_send(peer->session->supervisor, &request.base);
}

static gboolean waits_for_lease(void *token, void *data, void *holder)
{
	const struct peer *peer = data;
	(void)token;

	return peer->has_lease_ticket && !peer->holds_lease &&
	       g_str_equal(peer->leased->report->uuid,
			   ((struct peer *)holder)->leased->report->uuid);
}

/* Other sessions are no reason for an idle range to suffer, as it cannot be waiting for them. */
static bool holds_up_its_session(struct peer *peer)
{
	return peer->holds_lease && g_hash_table_find(peer->session->peers, waits_for_lease, peer);
}

int peer_on_hang(struct peer *peer, const Acu__Hang *hang)
{
	if (hang->function >= peer->functions->len)
		return -EPROTO;
	if (hang->is_idle && !holds_up_its_session(peer))
		return 0;
	hang_report(peer->session->recorder, hang, peer->functions->pdata[hang->function],
		    peer->pid, peer->session->request->settings);
	if (!peer->holds_lease)
		return 0;

	/* The process that it waits for may be next in the queue. */
	int result = peer_release_lease(peer);
	peer->is_lease_forfeit = true;
	return result;
}

void peer_on_lease_event(struct peer *peer, Acu__LeaseEvent__State state)
{
	peer->lease_wanted = state == ACU__LEASE_EVENT__STATE__WANTED;
	if (state == ACU__LEASE_EVENT__STATE__GRANTED) {
		peer->holds_lease = true;
		peer_acknowledge(peer);
	} else if (state == ACU__LEASE_EVENT__STATE__QUEUED) {
		recorder_progress(
			peer->session->recorder,
			"Process %d waits for the counters, which another process is using",
			peer->pid);
	} else if (state == ACU__LEASE_EVENT__STATE__TIMED_OUT) {
		peer->has_lease_ticket = false;
		peer_refuse(peer, "timed out");
	} else if (state == ACU__LEASE_EVENT__STATE__EXPIRED && peer->holds_lease) {
		peer->has_lease_ticket = peer->holds_lease = false;
		peer->is_lease_forfeit = true;
	}
}
