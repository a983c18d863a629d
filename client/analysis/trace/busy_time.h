/* The wall time of a trace, and for how much of it the host and each device were busy. */
#pragma once

#include "client/report/trace_reader.h"

/* For events that keep nobody busy, such as ranges. */
#define OCCUPANT_NONE UINT32_MAX

struct occupation;

struct occupation *occupation_create(void);
void occupation_destroy(struct occupation *occupation);

/* The caller numbers the occupants from 0. */
void occupation_add(struct occupation *occupation, const struct trace_event *event,
		    uint32_t occupant);

/* Call it once, after the last addition. False if a temporary file has failed. */
bool occupation_conclude(struct occupation *occupation, GError **error);

/*
 * The time in which anybody was busy, or any process was between its first and its last event with
 * collection on. So the time between the runs of a repeated program does not count.
 */
uint64_t occupation_wall_ns(const struct occupation *occupation);

/* The union of the occupant's events. */
uint64_t occupation_busy_ns(const struct occupation *occupation, uint32_t occupant);
