/*
 * The driver double's streams. Work runs only when something waits for it or polls it, and only as
 * much as that needs, so that a missing wait changes the result.
 *
 * DOUBLE_SEED   picks the order of work in streams that do not wait for each other
 * DOUBLE_EAGER  the other extreme: work runs within the call that queues it, if it can
 * DOUBLE_WORK_LOG  a file that gets a line for each kernel and fill as it runs
 */
#pragma once

#include "tests/doubles/driver.h"

#define STREAMS_MAX 64

/* A point in time: for each stream, how many pieces of its work come before it. */
struct position {
	uint32_t counts[STREAMS_MAX];
};

/* One of a kernel, a fill, a copy, a host function, or a wait for a value. */
struct work {
	struct node node;
	bool is_in_graph;
	struct {
		void *to;
		const void *from;
		size_t size;
		/* `from` is freed afterwards. */
		bool is_staged;
	} copy;
	CUhostFn function;
	void *argument;
	const volatile unsigned *awaited;
	unsigned awaited_value;
};

/* In the current context. */
CUresult queue_create_stream(CUstream *handle, bool is_blocking);
CUresult queue_destroy_stream(CUstream handle);
CUresult queue_context_of(CUstream handle, CUcontext *context);

CUresult queue_add(CUstream handle, struct work work);

/* Later work of the stream comes after `earlier`, unless that is NULL. Gives the stream's end. */
CUresult queue_mark(CUstream handle, const struct position *earlier, struct position *end);

/* Later work of the streams that the context has comes after all of its earlier work. */
void queue_add_barrier(CUcontext context);

/* Of every context, if `context` is NULL. */
struct position queue_end_of_context(CUcontext context);

/* False if the position cannot be reached yet. */
bool queue_poll(const struct position *goal);
void queue_wait(const struct position *goal);

CUresult queue_wait_for_stream(CUstream handle);
void queue_wait_for_context(CUcontext context);
void queue_poll_context(CUcontext context);

/* Waits, and forgets its streams. */
void queue_end_context(CUcontext context);
