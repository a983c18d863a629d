/* In a live session: has acud sample while the process has work for the GPU. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whenever there is new or unfinished work. It costs a load, unless acud has asked anew. */
void live_note_work(void);

/*
 * Waits a little for acud's counters to be ready, and with `has_work` for a burst to be under way.
 * An event of the device must be in the outbox, so that the worker learns of it.
 */
void live_await_sampler(bool has_work);

/* As in struct live_flags. */
struct live_collection {
	int64_t collected_ns;
	int64_t missing_ns;
};

/* Before events are added that have overtaken work from this time. 0 does nothing. */
void live_note_missing_work(int64_t missing_ns);

/*
 * After each collection of finished work, and at the start. The worker is told of the one before,
 * whose events it has by now. `previous` starts out zeroed.
 */
void live_note_collection(struct live_collection *previous, int64_t missing_ns);

/* Once the GPU has been drained for the last collection. */
void live_note_all_work(void);
