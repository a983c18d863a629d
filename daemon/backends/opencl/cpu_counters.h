/* A counter source for CPU devices: what a process's threads did during one launch. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "daemon/backends/backend.h"

enum cpu_count {
	/* By the wall clock, and of no one thread. */
	CPU_ELAPSED,
	CPU_TIME,
	CPU_PAGE_FAULTS,
	CPU_CONTEXT_SWITCHES,
	/* From here on, only the processor's own counters can tell. */
	CPU_CYCLES,
	CPU_INSTRUCTIONS,
	CPU_CACHE_MISSES,
	CPU_COUNT_KINDS,
};

/* Returns a perf event, or -1. Thread 0 is the caller. */
int cpu_counters_open_event(enum cpu_count kind, pid_t thread);

struct counter_source *cpu_counters_open(const struct backend_setup *setup,
					 const Acu__DeviceReport *device, GError **error);
