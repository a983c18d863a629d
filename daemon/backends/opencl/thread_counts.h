/* The running counts of one thread: from perf events, or from /proc where those are forbidden. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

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
int thread_count_open(enum cpu_count kind, pid_t thread);

/* `event` may be -1, and then the count runs from the thread's birth. NaN if it cannot be read. */
double thread_count_read(enum cpu_count kind, int event, pid_t pid, pid_t thread);
