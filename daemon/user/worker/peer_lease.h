/* One process's turn on a device's counters, as its worker sees it. */
#pragma once

#include "daemon/user/session/session.h"

enum lease_phase {
	NO_LEASE,
	LEASE_ASKED,
	/* The agent has asked, but its process is not to run for now. The worker asks again later.
	 */
	LEASE_PARKED,
	LEASE_HELD,
	/* Held, while someone else waits for it. */
	LEASE_WANTED,
	/* The agent believes that it holds the lease, but it expired or went during a hang. */
	LEASE_FORFEIT,
};

struct peer_lease {
	struct session *session;
	uint64_t ticket;
	/* 0 if the worker cannot see it. */
	pid_t pid;
	enum lease_phase phase;
	/* Of the last request, or NULL. */
	const struct device *device;
	/* As in the Ack, for as long as the lease is held. NULL if there is none. */
	char *counter_keeper;
	struct event *retry;
	/* It was stopped, and has been continued to give the counters back. */
	bool was_continued;
};

void peer_lease_init(struct peer_lease *lease, struct session *session, uint64_t ticket, pid_t pid);
void peer_lease_finish(struct peer_lease *lease);

/* Returns -EPROTO for an unknown device, and while an earlier claim stands. */
int peer_lease_request(struct peer_lease *lease, uint32_t device_id);

/* Gives up any claim. `next` is NO_LEASE, or LEASE_PARKED to ask again later. */
void peer_lease_release(struct peer_lease *lease, enum lease_phase next);

/* Gives up a lease that is held, without the agent's knowing. */
void peer_lease_forfeit(struct peer_lease *lease);

/* Returns whether the event answers the request, for which the agent waits. */
bool peer_lease_on_event(struct peer_lease *lease, const Acu__LeaseEvent *event);

bool peer_lease_is_held(const struct peer_lease *lease);

/* Whether the agent believes that it holds the lease, and so has the counters. */
bool peer_lease_has_counters(const struct peer_lease *lease);
