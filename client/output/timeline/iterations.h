/*
 * Finds the iterations of a device's work: they lie between the launches of the kernel that comes
 * most rarely, among those that come after the same number of launches each time.
 */
#pragma once

#include "client/output/timeline/event_writer.h"
#include "client/report/trace_reader.h"

/* Starts out zeroed. */
struct iterations {
	/* Of struct marker, by a hash of the kernel and its shape. */
	GHashTable *markers;
	uint64_t launch_count;
	uint64_t end_ns;
};

/* For each kernel, in time order. */
void iterations_add(struct iterations *iterations, const struct trace_event *event);

/* Draws a track in the group `pid`, if there are any, and frees all. */
void iterations_end(struct iterations *iterations, struct event_writer *writer, uint32_t pid);
