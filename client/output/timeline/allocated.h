/*
 * Counters of the memory that a process has allocated on a device. What it had before is unknown,
 * so they start at 0 with the trace and after each gap, and can be negative.
 */
#pragma once

#include "client/output/timeline/event_writer.h"
#include "client/report/trace_reader.h"

#define MEMORY_KIND_COUNT 3

/* Starts out zeroed. */
struct allocated {
	double bytes[MEMORY_KIND_COUNT];
	/* Of struct context_share, by the context's number. */
	GHashTable *contexts;
};

/* These take events in time order, and draw in the group `pid`. */
void allocated_add(struct allocated *allocated, struct event_writer *writer, uint32_t pid,
		   const struct trace_event *event);
void allocated_end_context(struct allocated *allocated, struct event_writer *writer, uint32_t pid,
			   const struct trace_event *event);
void allocated_restart(struct allocated *allocated, struct event_writer *writer, uint32_t pid,
		       uint64_t time_ns);

void allocated_finish(struct allocated *allocated);
