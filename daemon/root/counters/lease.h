/*
 * One queue for each device. Its head may program that device's counters. Users take turns, and
 * each user's claims are served in the order in which they came.
 */
#pragma once

#include <event2/event.h>
#include <glib.h>
#include <stdbool.h>

#include "supervisor.pb-c.h"

#define LEASE_MAX_DEVICES_PER_USER 64
#define LEASE_MAX_CLAIMS_PER_USER 4096
#define LEASE_ALL_TICKETS UINT64_MAX

/* A claimant that has the device only while nobody else asks, and waits for as long as it takes. */
struct lease_standby {
	/* These stand in for the policy's. */
	void (*notify)(void *owner, Acu__LeaseEvent__State state);
	const char *node;
};

struct lease_claim {
	void *owner;
	uid_t user;
	uint64_t ticket;
	const char *uuid;
	/* That will have the counters, or 0. */
	pid_t pid;
	/* NULL for a session. */
	const struct lease_standby *standby;

	/* The table sets the rest. */
	bool is_held;
	/* The lease was taken away. It stays listed until it is released. */
	bool is_forfeit;
	/* Forfeit, and other users still wait for it to finish. */
	bool is_busy;
	/* While it is told of a grant or an expiry: who may have the counters without a lease. */
	Acu__CounterKeeper *keeper;
	/* When it began to wait, or to hold. */
	int64_t since_ns;
	/* Before it was granted. */
	int64_t waited_ns;
	/* When it is dropped, unless it holds a lease that nobody else wants. */
	int64_t deadline_ns;
	Acu__LeaseEvent__State told;
};

/* The functions must not call back into the table. */
struct lease_policy {
	void (*notify)(const struct lease_claim *claim, Acu__LeaseEvent__State state);
	/* `is_held` has changed. Comes before the notice of it. */
	void (*on_hold)(const struct lease_claim *claim);
	/* The node that other daemons lock for this device, for g_free(), or NULL. */
	char *(*find_node)(const struct lease_claim *claim);
	/* Optional. Whether the holder cannot give the counters back, as it does not run. */
	bool (*is_stopped)(const struct lease_claim *claim);
	int64_t wait_ms;
	/* How long a holder may go on after someone else has asked. */
	int64_t hold_ms;
	/* Holds whoever has locked the node to that time too. Any user can lock it. */
	bool overrules_node_lock;
};

/* The policy must outlive it. */
struct lease_table *lease_table_create(struct event_base *loop, const struct lease_policy *policy);
void lease_table_destroy(struct lease_table *table);

/* The claims of sessions, for g_ptr_array_unref(). Each device's come together and in order. */
GPtrArray *lease_table_claims(const struct lease_table *table);

/* Joins the queue. Returns -ENOSPC beyond the limits, and -EEXIST for a ticket that is in use. */
int lease_acquire(struct lease_table *table, const struct lease_claim *request);

/* Gives the lease back or leaves the queue. */
void lease_release(struct lease_table *table, const void *owner, uint64_t ticket);

/*
 * Ends the turn without a notice, for a holder that may be waiting for another of its user's
 * processes. Those go first, and are told who has kept the counters. Other users wait as for a
 * holder.
 */
void lease_forfeit(struct lease_table *table, const void *owner, uint64_t ticket);
