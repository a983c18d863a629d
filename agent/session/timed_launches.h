/* Launches that wait for their durations and then go to the worker in batches. Thread-safe. */
#pragma once

#include "agent/session/launch.h"

#define UNFINISHED_AT_SESSION_END "it had not finished when the session ended"

/*
 * `key` is the back end's own. Launches that share one complete in order, and an unprofiled
 * one only keeps its place among them. False without memory.
 */
bool timed_launches_add(uint64_t key, const struct launch *launch);

/* The launch did not happen. */
void timed_launches_cancel(uint64_t key);

/* Takes the device's timestamps, for a graph those of each kernel. Unknown keys are ignored. */
void timed_launches_complete(uint64_t key, uint64_t start_ns, uint64_t end_ns);

/* Instead, for a launch that was timed as a whole. */
void timed_launches_complete_after(uint64_t key, uint64_t duration_ns);

/* Before either, what the runtime tells of a kernel only once it has run. */
void timed_launches_configure(uint64_t key, uint32_t shared_config_bytes);

/* The launch will have no repeats to borrow counters from, for this reason. */
void timed_launches_end_rotation(uint64_t key, const char *why);

/* The launch will have no duration. `why` must last. */
void timed_launches_give_up(uint64_t key, const char *why);

bool timed_launches_are_waiting(void);

/* Returns once the completed launches are in the report. */
void timed_launches_deliver(void);

/* Delivers a launch that has no timestamps to wait for. */
void timed_launches_report(const struct launch *launch);

/* Delivers the rest too, without durations. */
void timed_launches_abandon(const char *why);

/* As the session ends: abandons what is left. */
void timed_launches_reset(void);
