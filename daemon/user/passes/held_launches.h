/*
 * The first launches of a kernel come before its round of passes is complete. They wait here for
 * the rest, and those behind them wait too, so that the report keeps the program's order.
 */
#pragma once

#include <event2/event.h>

#include "daemon/user/passes/rotation.h"

struct held_launches {
	struct recorder *recorder;
	GQueue queue;
	/* Of their source counters. */
	size_t entry_count;
	/* A process whose results have stopped coming gets its launches recorded as they are. */
	struct event *idleness;
	bool waits_for_lease;
};

void held_launches_init(struct held_launches *held, struct recorder *recorder,
			struct event_base *loop);

/* Records what is left. */
void held_launches_finish(struct held_launches *held);

/* A process that waits for the counters is not idle, however long others keep them. */
void held_launches_follow_lease(struct held_launches *held, bool is_waiting);

/* Records the launch, or keeps a copy of it. `round` is what rotations_supplement() gave. */
void held_launches_add(struct held_launches *held, struct finished_launch *launch,
		       struct round_state round);
