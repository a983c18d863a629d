/* A launch's tally while it waits for further runs, with its entries in the spill file. */
#pragma once

#include "daemon/user/passes/spill.h"
#include "daemon/user/session/source_counters.h"

/* Starts out zeroed. */
struct kept_tally {
	struct tally head;
	struct spill_slot slot;
};

/* A pass that finds no room is kept as a missing_reason. */
void kept_tally_add(struct kept_tally *kept, struct spill *spill, const struct tally *added);

/* For tally_finish(). */
struct tally kept_tally_read(const struct kept_tally *kept, const struct spill *spill);
