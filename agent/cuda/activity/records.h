/*
 * Flushes of CUPTI's activity records. One would spoil a capture, and behind stalled work it holds
 * up the launches, so calls that begin either wait for those that are under way.
 */
#pragma once

#include <stdbool.h>

#include "proto/support/clock.h"

/* How long the GPU gets to go idle, where a flush can be put off. */
#define FLUSH_DRAIN_NS NS_PER_MS

/* Needs the gate. Then give the gate up and call flush_carry_out(). */
void flush_announce(void);
void flush_carry_out(void);

bool flush_is_under_way(void);

/* Waits, for a bounded time, for those that were announced. Call it without the gate. */
void flush_await(void);

/* Also delivers the records of work that has not finished. */
void flush_for_the_last_time(void);
