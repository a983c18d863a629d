/* In a live session: has acud sample while the process has work for the GPU. */
#pragma once

#include <stdbool.h>

/* For each launch while the trace is on. It costs a load, unless acud has asked anew. */
void live_note_work(void);

/*
 * Waits a little for acud's counters to be ready, and with `has_work` for a burst to be under way.
 * An event of the device must be in the outbox, so that the worker learns of it.
 */
void live_await_sampler(bool has_work);
