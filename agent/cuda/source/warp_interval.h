/*
 * The shortest interval, and the buffer, with which each launch's warp samples do not overflow. A
 * pass has one interval, so a window takes a pass for each that its launches need.
 */
#pragma once

#include "agent/cuda/program/program.h"

struct warp_interval {
	/* It lasts two to this power of cycles. */
	unsigned exponent;
	size_t buffer_bytes;
};

struct warp_intervals {
	/* The durations of the window's launches. NULL outside a replayed window. */
	Acu__WorkerReply *reply;
	const struct device *device;
	struct warp_interval of_pass;
};

/* Asks the worker how long the window's launches took. Otherwise the plan's longest stands in. */
void warp_intervals_begin(struct warp_intervals *intervals, const struct device *device);

/* After that: the launch at this place is not to be sampled. */
void warp_intervals_leave_out(struct warp_intervals *intervals, size_t place);

/* Moves on to the next pass. False once every launch has had its pass. */
bool warp_intervals_advance(struct warp_intervals *intervals);

struct warp_interval warp_intervals_current(const struct warp_intervals *intervals,
					    const struct device *device);
bool warp_intervals_include(const struct warp_intervals *intervals, uint32_t place);
