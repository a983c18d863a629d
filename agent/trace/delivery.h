/*
 * When the program waits for its events to reach the worker: at its exit, and within a budget of
 * time whenever it has waited for a device, as _exit() may come next. Safe from any thread.
 *
 * exit() may come from a signal handler whose thread has any lock, ours or a runtime's. So each
 * runtime's background thread collects the events, and the program's thread only waits, briefly.
 */
#pragma once

#include "agent/base/ticker.h"
#include "agent/link/link.h"

struct delivery_limits {
	/* How often a batch that is not full is sent. */
	int64_t flush_ns;
	/* Of the outbox. */
	size_t bytes;
};

/* The outbox, and the thread that sends it, last from one of these to the other. */
void delivery_start(struct delivery_limits limits);
void delivery_stop(void);

/* A runtime has greeted the worker, which from then on waits to hear of the trace's end. */
void delivery_expect_end(void);

/* Whether the trace has ended whole, and the worker has all of it. */
bool delivery_is_complete(void);

/* The runtime has device work that is not in the outbox, or has none any more. */
void delivery_expect_work(enum link_sender runtime);
void delivery_has_all_work(enum link_sender runtime);

/* The program has learnt that device work has finished, or is exiting. `collector` may be NULL. */
void delivery_after_wait(struct ticker *collector);

/* The program has added an event of the sort that follows its last wait. */
void delivery_after_cleanup(void);

/*
 * Returns once the worker has all that is in the outbox, or has gone. A runtime's `end` calls it
 * before it forgets its devices, which the sender looks up.
 */
void delivery_drain(void);

/* For a background thread: sends what is in the outbox, and does not wait. */
void delivery_hurry(void);
