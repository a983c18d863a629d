#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US 1000L
#define NS_PER_MS 1000000L
#define NS_PER_SECOND 1000000000L

static inline int64_t clock_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static inline int64_t clock_realtime_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

/* How far `own` is ahead of `other`. A delay between two readings only adds, so the least counts.
 */
static inline int64_t clock_offset_ns(int64_t (*own)(void), int64_t (*other)(const void *data),
				      const void *data)
{
	int64_t least_ns = INT64_MAX;

	for (int i = 0; i < 4; i++) {
		int64_t other_ns = other(data), offset_ns = own() - other_ns;

		least_ns = offset_ns < least_ns ? offset_ns : least_ns;
	}
	return least_ns;
}

static inline struct timespec clock_timespec(int64_t ns)
{
	return (struct timespec){ .tv_sec = ns / NS_PER_SECOND, .tv_nsec = ns % NS_PER_SECOND };
}

static inline void clock_sleep_ns(int64_t ns)
{
	struct timespec span = clock_timespec(ns);

	nanosleep(&span, NULL);
}
