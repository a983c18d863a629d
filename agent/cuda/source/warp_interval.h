/*
 * The shortest interval, and the buffer, with which each launch's warp samples do not overflow. A
 * pass has one interval, so a window takes a pass for each that its launches need.
 */
#pragma once

#include "agent/cuda/counters/device_plan.h"
#include "agent/cuda/source/sampling_session.h"

/* Asks the worker how long the window's launches took. Otherwise the plan's longest stands in. */
void sampling_rate_begin_window(const struct device *device);

/* False once every launch has had its pass. */
bool sampling_rate_next_pass(void);

struct sampling_setup sampling_rate_setup(const struct device *device);
bool sampling_rate_includes(uint32_t place);
