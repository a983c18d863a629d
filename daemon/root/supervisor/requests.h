/* Where the supervisor answers workers: leases, clocks, device-wide counters and the status. */
#pragma once

#include "daemon/root/clocks/clocks.h"
#include "daemon/root/counters/lease.h"
#include "daemon/root/supervisor/admission.h"

struct requests {
	struct lease_policy lease_policy;
	struct clock_policy clock_policy;
	struct admission admission;
	struct lease_table *leases;
	struct watch *watch;
	struct clocks *clocks;
	struct samplers *samplers;
	/* NULL unless metrics are served. */
	struct dispatch_table *dispatches;
	Acu__ServiceCounts service_counts;
	/* Where earlier supervisors tell of their sessions. NULL if acud is embedded. */
	const char *folder;
	/* Of struct supervised, oldest first. */
	GQueue sessions;
	/* Of Acu__MachineDevice. Listing can take a second, so no worker may cause it at will. */
	GPtrArray *devices;
	int64_t devices_listed_ns;
};

/* The supervisor's state for one session. */
struct supervised {
	struct caller caller;
	struct entry entry;
	struct requests *requests;
	int64_t arrived_ns;
	/* NULL until the session has begun to profile. */
	char *command;
	/* NULL unless it has a Slurm job or a pod. */
	Acu__Job *job;
	/* Set for the supervisor to end it. A constant. */
	const char *why_ended;
	/* Its process would lose dispatches if it ended now. */
	bool owes_dispatches;
};

/* The configuration must last until the next is given. */
void requests_init(struct requests *requests, struct event_base *loop, const struct config *config,
		   const char *state_folder);
void requests_reconfigure(struct requests *requests, const struct config *config);
void requests_finish(struct requests *requests);

/* Takes a session whose caller and worker are filled in, and tells the worker its rights. */
void requests_add_session(struct requests *requests, struct supervised *session);

/* Has the worker say which devices its job may not open. Comes before its rights. */
void requests_send_devices(struct requests *requests, const struct caller *caller);

/* Gives back all that it holds. Does nothing the second time. */
void requests_remove_session(struct supervised *session);

/* A non-zero result ends the session. */
int requests_answer(struct supervised *session, const Acu__SupervisorRequest *request);
