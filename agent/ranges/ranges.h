/* The HGTX and NVTX ranges that are open in this process. Safe from any thread. */
#pragma once

#include "proto/filter/launch_filter.h"

/* Longer names are cut, and further ranges are not tracked. */
#define RANGE_NAME_MAX_BYTES 1024
#define OPEN_RANGES_MAX 1024

/* `domain` is "" or outlives the range. These two return the range's depth in its domain, or -1. */
int ranges_push(const char *domain, const char *name);
int ranges_pop(const char *domain);

uint64_t ranges_start(const char *domain, const char *name);
void ranges_end(uint64_t id);

/* What the filter makes of a launch on this thread now. */
enum verdict ranges_judge(const struct launch_filter *filter);

/* Sends the ranges around this thread, if they are new, and returns their number; 0 for none. */
uint32_t ranges_identify(const Acu__Filter *rules);

/* The text of an include that the ranges of some thread satisfy, or NULL. */
const char *ranges_find_include(const Acu__Filter *rules);

/* `on_change` is called, with no lock held, after whatever could end such a match or switch a
 * trace. */
void ranges_watch(void (*on_change)(void));

/* For sessions after the first. The ranges that are open count from now. */
void ranges_begin_session(void);

/*
 * The first runtime has its welcome. A trace gets the ranges that have closed already, unless its
 * filter, `bounds`, limits it to some. For a profile that is NULL.
 */
void ranges_join(const Acu__Filter *bounds);

/* Adds the open ranges to the trace, and from then on leaves the trace and the watcher alone. */
void ranges_end_session(void);

/* Adds the ranges that are still open to the trace, as if they ended now. Each is added once. */
void ranges_trace_open_ones(void);
