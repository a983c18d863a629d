/* The wall time of a trace, and for how much of it the host and each device were busy. */
#pragma once

#include <stdint.h>

#include "client/report/trace_reader.h"

/* For events that keep nobody busy, such as ranges. */
#define RESOURCE_NONE UINT32_MAX

/* Starts out zeroed. */
struct coverage {
	uint64_t covered_ns;
	uint64_t end_ns;
};

static inline void coverage_add(struct coverage *coverage, uint64_t start_ns, uint64_t duration_ns)
{
	uint64_t end_ns = start_ns + duration_ns;

	if (end_ns <= coverage->end_ns)
		return;
	coverage->covered_ns +=
		start_ns > coverage->end_ns ? duration_ns : end_ns - coverage->end_ns;
	coverage->end_ns = end_ns;
}

struct busy_time;

struct busy_time *busy_time_create(void);
void busy_time_destroy(struct busy_time *busy_time);

/* The caller numbers the resources (the host and the devices) from 0. */
void busy_time_add(struct busy_time *busy_time, const struct trace_event *event, uint32_t resource);

/* Call it once, after the last addition. False if a temporary file has failed. */
bool busy_time_conclude(struct busy_time *busy_time, GError **error);

/*
 * The time in which anybody was busy, or any process was between its first and its last event with
 * collection on. So the time between the runs of a repeated program does not count.
 */
uint64_t busy_time_wall_ns(const struct busy_time *busy_time);

/* The union of the resource's events. */
uint64_t busy_time_busy_ns(const struct busy_time *busy_time, uint32_t resource);
