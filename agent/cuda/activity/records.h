/*
 * The one owner of CUPTI's activity records, for timing and for traces. A flush would spoil a
 * capture, and behind blocked work it holds up the launches, so calls that begin either wait for
 * the flushes that are under way.
 */
#pragma once

#include "agent/cuda/program/program.h"
#include "proto/support/clock.h"

/* How long the GPU gets to go idle, where a flush can be put off. */
#define FLUSH_DRAIN_NS NS_PER_MS

/* It is called on whichever thread CUPTI delivers on, one at a time. */
struct record_reader {
	void (*take)(void *data, const CUpti_Activity *record);
	/* Optional: for records that CUPTI had no room for. */
	void (*count_dropped)(size_t count);
	void *data;
	/* A buffer waits for its last kernel, so a large one holds back many finished ones. */
	size_t buffer_bytes;
};

/* Replaces the reader before it. */
CUptiResult records_open(struct record_reader reader);

/* Returns once the reader is no longer called. */
void records_close(void);

/* Needs the call lock. If true, release the lock and call records_flush(). */
bool records_prepare_flush(struct program *program);
void records_flush(void);

bool records_are_being_flushed(void);

/* Waits, for a bounded time, for flushes that were prepared. Call it without the call lock. */
void records_await_flushes(void);

/* Also delivers the records of work that has not finished. False if a flush would do harm now. */
bool records_flush_all(const struct program *program);

/* Needs the call lock. Whether the GPU went idle within this time, as far as can be told. */
bool records_drain(struct program *program, int64_t wait_ns);

/* Right after a flush, this shows that some work has not ended. */
bool records_are_pending(void);

/*
 * A record is held back until its work has ended, while those in later buffers come. Returns the
 * time of the trace from which on such work may be missing, or 0.
 */
int64_t records_missing_since_ns(void);
