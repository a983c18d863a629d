/* One process's turn on a device's counters, as its worker sees it. */
#pragma once

#include "daemon/user/session/session.h"

enum lease_phase {
	NO_LEASE,
	LEASE_ASKED,
	LEASE_HELD,
	/* Held, while someone else waits for it. */
	LEASE_WANTED,
	/* The agent believes that it holds the lease, but it expired or went during a hang. */
	LEASE_FORFEIT,
};

struct peer_lease {
	struct session *session;
	uint64_t ticket;
	enum lease_phase phase;
	/* Of the last request, or NULL. */
	const struct device *device;
};

/* Returns -EPROTO for an unknown device, and while an earlier claim stands. */
int peer_lease_request(struct peer_lease *lease, uint32_t device_id);

/* Gives up any claim. `next` is NO_LEASE, or LEASE_FORFEIT if the agent does not know yet. */
void peer_lease_release(struct peer_lease *lease, enum lease_phase next);

/* Returns whether the event answers the request, for which the agent waits. */
bool peer_lease_on_event(struct peer_lease *lease, Acu__LeaseEvent__State state);

bool peer_lease_is_held(const struct peer_lease *lease);
