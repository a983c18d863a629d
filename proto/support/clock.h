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

static inline struct timespec clock_timespec(int64_t ns)
{
	return (struct timespec){ .tv_sec = ns / NS_PER_SECOND, .tv_nsec = ns % NS_PER_SECOND };
}

static inline void clock_sleep_ns(int64_t ns)
{
	struct timespec span = clock_timespec(ns);

	nanosleep(&span, NULL);
}
