/*
 * Events on their way to the worker. One thread sends them, and adding one never waits for it: when
 * the worker falls behind, events are dropped and counted. Safe from any thread.
 */
#pragma once

#include "agent/trace/event.h"

struct outbox_limits {
	/* How often a batch that is not full is sent. */
	int64_t flush_ns;
	/* Of the batches that wait. The outbox has a bound of its own too. */
	size_t bytes;
};

struct outbox_counts {
	uint64_t delivered_kernels;
	/* With the records of unknown kinds that a runtime dropped. */
	uint64_t dropped_kernels;
	uint64_t deliveries;
	/* The trace has ended whole, and the worker has all of it. */
	bool is_complete;
};

void outbox_open(struct outbox_limits limits);
/* Once no thread adds events any more. Ends the sender, and drops what it has not sent. */
void outbox_close(void);

void outbox_add(const struct trace_event *event);

/* For records that a runtime lost before we saw them. */
void outbox_count_lost(uint64_t kernels, uint64_t others, uint64_t unknown);

/* A runtime has greeted the worker, which from then on waits to hear of the trace's end. */
void outbox_expect_end(void);

/*
 * Has everything sent now, and returns a number to wait for. `is_whole` says that no runtime holds
 * device work back. These take no lock.
 */
unsigned outbox_flush(bool is_whole);
bool outbox_await(unsigned flush, int64_t deadline_ns);
/* Waits for as long as the worker makes progress. */
bool outbox_await_progress(unsigned flush);

/* Whether the worker has acknowledged everything. */
bool outbox_is_empty(void);

/* Takes no lock. */
struct outbox_counts outbox_counts(void);

bool outbox_is_own_thread(uint32_t thread);
