/*
 * Arrows from a range to a call, and from that to the device's work. Any number of events can come
 * between a call and its work, so their ends are matched by sorting and not from a table.
 */
#pragma once

#include "client/analysis/trace/sorter.h"
#include "client/output/timeline/lanes.h"

/* Names a call and its work. */
struct arrow_key {
	/* Any number of the process's own. */
	uint32_t process;
	uint64_t correlation;
};

/* Of calls with one key, the first counts. `range` may have no lane. */
void arrows_add_call(struct sorter *ends, struct arrow_key key, struct laid_slice call,
		     struct laid_slice range);
void arrows_add_work(struct sorter *ends, struct arrow_key key, struct laid_slice work);

/* Draws those that have both ends. */
void arrows_write(struct sorter *ends, const struct lanes *lanes, struct event_writer *writer);
