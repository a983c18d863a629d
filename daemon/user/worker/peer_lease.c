#include "daemon/user/worker/peer_lease.h"

#include <errno.h>

bool peer_lease_is_held(const struct peer_lease *lease)
{
	return lease->phase == LEASE_HELD || lease->phase == LEASE_WANTED;
}

/* Whether the supervisor has a claim under this ticket. */
static bool has_claim(const struct peer_lease *lease)
{
	return lease->phase == LEASE_ASKED || peer_lease_is_held(lease);
}

int peer_lease_request(struct peer_lease *lease, uint32_t device_id)
{
	const GPtrArray *devices = lease->session->devices;
	Acu__LeaseRequest request = ACU__LEASE_REQUEST__INIT;

	if (device_id >= devices->len || has_claim(lease))
		return -EPROTO;
	lease->device = devices->pdata[device_id];
	lease->phase = LEASE_ASKED;
	request.ticket = lease->ticket;
	request.device_uuid = lease->device->report->uuid;
	return ASK_SUPERVISOR(lease->session, ACQUIRE, acquire, &request);
}

void peer_lease_release(struct peer_lease *lease, enum lease_phase next)
{
	if (has_claim(lease))
		ASK_SUPERVISOR(lease->session, RELEASE, release, lease->ticket);
	lease->phase = next;
}

bool peer_lease_on_event(struct peer_lease *lease, Acu__LeaseEvent__State state)
{
	bool was_asked = lease->phase == LEASE_ASKED;

	if (state == ACU__LEASE_EVENT__STATE__GRANTED && was_asked)
		lease->phase = LEASE_HELD;
	else if (state == ACU__LEASE_EVENT__STATE__TIMED_OUT && was_asked)
		lease->phase = NO_LEASE;
	else if (state == ACU__LEASE_EVENT__STATE__WANTED && peer_lease_is_held(lease))
		lease->phase = LEASE_WANTED;
	else if (state == ACU__LEASE_EVENT__STATE__EXPIRED && peer_lease_is_held(lease))
		lease->phase = LEASE_FORFEIT;
	return was_asked && lease->phase != LEASE_ASKED;
}
