/* Where the monitor answers workers: leases, clocks, device-wide counters and the status. */
#pragma once

#include "daemon/root/clocks/clocks.h"
#include "daemon/root/config/config.h"
#include "daemon/root/counters/lease.h"

struct desk {
	struct lease_policy lease_policy;
	struct clock_policy clock_policy;
	struct lease_table *leases;
	struct watch *watch;
	struct clocks *clocks;
	struct samplers *samplers;
	/* NULL unless metrics are served. */
	struct dispatch_table *dispatches;
	Acu__ServiceCounts service_counts;
	/* Of struct visitor, oldest first. */
	GQueue visitors;
	/* Of struct listed_device. Listing can take a second, so no worker may cause it at will. */
	GPtrArray *devices;
	int64_t devices_listed_ns;
};

/* A session as the desk knows it. */
struct visitor {
	struct caller caller;
	struct desk *desk;
	int64_t arrived_ns;
	/* NULL until the session has begun to profile. */
	char *command;
	/* It has reported dispatches, and is no longer watched. */
	bool only_counts;
};

void desk_init(struct desk *desk, struct event_base *loop, const struct config *config,
	       const char *state_folder);
void desk_reconfigure(struct desk *desk, const struct config *config);
void desk_finish(struct desk *desk);

/* Takes a visitor whose caller is filled in, and tells its worker its rights. */
void desk_admit(struct desk *desk, struct visitor *visitor);

/* Gives back all that it holds. Does nothing the second time. */
void desk_dismiss(struct visitor *visitor);

/* A non-zero result ends the session. */
int desk_answer(struct visitor *visitor, const Acu__SupervisorRequest *request);
