/*
 * Splits each process's time on a device into start-up and the parts of steady work. Start-up is
 * all before the first launch of a main kernel, and each later pause in which code is loaded or
 * that ends in a kernel's first launch.
 */
#pragma once

#include "client/analysis/overview/overview.h"
#include "client/report/trace_reader.h"

/* It adds to `split`. */
struct device_time *device_time_create(struct time_split *split);
void device_time_destroy(struct device_time *device_time);

/* First, for every event, in any order. */
void device_time_expect(struct device_time *device_time, const struct trace_event *event);
/* Then for each in time order. */
void device_time_add(struct device_time *device_time, const struct trace_event *event);
