/*
 * Events on their way to the worker. One thread sends them, and adding one never waits for it: when
 * the worker falls behind, events are dropped and counted. Safe from any thread.
 */
#pragma once

#include "agent/trace/event.h"

struct outbox_counts {
	_Atomic uint64_t delivered_kernels;
	/* With the records of unknown kinds that a runtime dropped. */
	_Atomic uint64_t dropped_kernels;
	_Atomic uint64_t deliveries;
};

/* `bytes` limits the batches that wait. The outbox has a limit of its own too. */
void outbox_open(size_t bytes);
/* Once no thread adds or sends events any more. Drops what has not been sent. */
void outbox_close(void);

void outbox_add(const struct trace_event *event);

/* For records that a runtime lost before we saw them. */
void outbox_count_lost(uint64_t kernels, uint64_t others, uint64_t unknown);

/* For the one thread that sends. The open batch is the one that is not full yet. */
void outbox_send(bool takes_open_one);

/* Whether the worker has acknowledged everything. */
bool outbox_is_empty(void);

const struct outbox_counts *outbox_counts(void);

bool outbox_is_own_thread(uint32_t thread);
