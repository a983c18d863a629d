/*
 * The first launches of a kernel come before its round of passes is complete. They wait here for
 * the rest, and those behind them wait too, so that the report keeps the program's order.
 */
#pragma once

#include "daemon/user/passes/rotation.h"

/* Beyond this, the oldest goes into the report as it is. */
#define HELD_LAUNCHES_MAX 4096

struct held_launches {
	struct recorder *recorder;
	GQueue queue;
};

/* Records the launch, or keeps a copy of it. `round` is what rotations_supplement() gave. */
void held_launches_add(struct held_launches *held, struct finished_launch *launch,
		       struct round_state round);

void held_launches_record_all(struct held_launches *held);
