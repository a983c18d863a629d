/* Clock locks, shared between sessions and journalled. */
#pragma once

#include "daemon/root/watch/watch.h"

struct clock_policy {
	/*
	 * False if the configuration lets nobody lock. No clock is then set or reset, except to end
	 * a lock from before a reload.
	 */
	bool is_allowed;
	/* Where the journal lives. */
	const char *state_folder;
};

/* Releases what the journal says that a dead daemon left locked. */
void clocks_recover(const char *state_folder);

/* Recovers first, if allowed. The policy must outlive it. */
struct clocks *clocks_create(struct watch *watch, const struct clock_policy *policy);
void clocks_destroy(struct clocks *clocks);

/* A non-zero result ends the session. */
int clocks_on_request(struct clocks *clocks, const struct caller *caller,
		      const Acu__ClockRequest *request);

void clocks_remove_session(struct clocks *clocks, const struct caller *caller);

/* The sessions that hold this device's clocks at their base. */
unsigned clocks_holder_count(const struct clocks *clocks, const char *uuid);

/* The main function of the keeper, a child that outlives the supervisor to release its locks. */
int clocks_run_keeper(const char *state_folder);
