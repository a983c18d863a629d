/* A launch's source counters while it waits for further runs, with their entries in the spill file.
 */
#pragma once

#include "daemon/user/passes/spill.h"
#include "daemon/user/session/source_counters.h"

/* Starts out zeroed. */
struct kept_counters {
	struct source_counters head;
	struct spill_slot slot;
};

/* A pass that finds no room is kept as a missing_reason. */
void kept_counters_add(struct kept_counters *kept, struct spill *spill,
		       const struct source_counters *added);

/* For source_counters_finish(). */
struct source_counters kept_counters_read(const struct kept_counters *kept,
					  const struct spill *spill);
