/* One first-come queue for each device. Its head may program that device's counters. */
#pragma once

#include <event2/event.h>

#include "monitor.pb-c.h"

#define LEASE_MAX_DEVICES 256
#define LEASE_MAX_WAITERS 4096

struct lease_table;

struct lease_policy {
	/* Must not call back into the table. */
	void (*notify)(void *owner, uint64_t ticket, Acu__LeaseEvent__State state);
	/* The node that other daemons lock for this device, for g_free(), or NULL. */
	char *(*find_node)(const char *uuid);
	int wait_ms;
};

struct lease_table *lease_table_create(struct event_base *loop, const struct lease_policy *policy);
void lease_table_destroy(struct lease_table *table);

/* Joins the queue. Returns -ENOSPC beyond the limits. */
int lease_acquire(struct lease_table *table, void *owner, uint64_t ticket, const char *uuid);

/* Gives the lease back or leaves the queue. */
void lease_release(struct lease_table *table, void *owner, uint64_t ticket);
