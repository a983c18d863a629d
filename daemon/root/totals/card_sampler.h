/* Keeps one card's counters running for monitoring, whenever no profile wants them. */
#pragma once

#include "daemon/backends/backend.h"
#include "daemon/root/config/counter_profile.h"
#include "daemon/root/counters/lease.h"

struct card_settings {
	struct event_base *loop;
	struct lease_table *leases;
	/* It need not last. */
	const struct counter_profile *profile;
	unsigned interval_seconds;
};

struct card_sampler *card_sampler_create(const struct card_settings *settings,
					 const struct listed_device *device, unsigned card);
void card_sampler_destroy(struct card_sampler *sampler);

/* Valid until the loop goes on. */
Acu__CardCounters *card_sampler_state(struct card_sampler *sampler);
