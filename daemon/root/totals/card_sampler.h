/* Keeps one card's counters running for monitoring, whenever no profile wants them. */
#pragma once

#include "daemon/backends/backend.h"
#include "daemon/root/config/config.h"
#include "daemon/root/counters/lease.h"

/* The configuration need not last. */
struct card_sampler *card_sampler_create(struct event_base *loop, struct lease_table *leases,
					 const struct config *config,
					 const Acu__MachineDevice *device, unsigned card);
void card_sampler_destroy(struct card_sampler *sampler);

/* Valid until the loop goes on. */
Acu__CardCounters *card_sampler_state(struct card_sampler *sampler);
