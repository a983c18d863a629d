/*
 * Events on their way to the worker. One thread sends them, and no other ever waits for it: when
 * the worker falls behind, events are dropped and counted. Safe from any thread.
 */
#pragma once

#include "agent/trace/event.h"

void outbox_open(void);
void outbox_add(const struct trace_event *event);

/* For records that a runtime lost before we saw them. */
void outbox_count_lost(uint64_t kernels, uint64_t others, uint64_t unknown);

/*
 * Waits until everything is in the report, but only while the worker makes progress. Unless
 * `is_whole`, the worker takes the trace as cut short.
 */
void outbox_flush(bool is_whole);

bool outbox_is_own_thread(uint32_t thread);
