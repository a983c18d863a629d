/*
 * An application replay's slow runs leave out long stretches of launches that repeat earlier work.
 * Runs with the fast counters show which those are. `launches` are the kept ones of one process.
 */
#pragma once

#include "daemon/user/passes/kept_launch.h"
#include "proto/support/clock.h"

/* What a slow run costs each launch on an H200, with its share of the changes of window. */
#define SLOW_LAUNCH_NS (2 * NS_PER_MS)

/* After the first run: what the slow runs would save if every launch of a shape did equal work. */
int64_t skipped_repeats_saving_ns(const GPtrArray *launches);

/*
 * After the fast runs: marks the launches, but none of the first `spared` that do some work.
 * Returns a GArray for each device's id, for g_hash_table_unref(). See DevicePlan.skipped.
 */
GHashTable *skipped_repeats_choose(const GPtrArray *launches, unsigned spared);
