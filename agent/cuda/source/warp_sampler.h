/*
 * Warp samples: what the warps wait for at each instruction, from CUPTI's PC sampling. It is
 * enabled only in the context that has the counters, as launches cannot be timed meanwhile.
 */
#pragma once

#include "agent/cuda/source/values.h"
#include "agent/cuda/source/warp_interval.h"
#include "proto/protocol.h"

struct warp_sampler {
	CUcontext context;
	bool is_enabled;
	bool is_running;
	/* Cheaper for single launches, but any launch then takes the hardware if that is free. */
	bool is_serial;
	struct warp_interval interval;
	/* One for CUPTI to write to while it is enabled, and one to read into. */
	struct warp_batch *its_batch;
	struct warp_batch *our_batch;
	/* The hardware's stall reasons, by the numbers that its samples have. */
	struct {
		char names[STALL_COUNTERS_MAX][CUPTI_STALL_REASON_STRING_SIZE];
		Acu__StallCounter by_id[STALL_COUNTERS_MAX];
		Acu__StallCounter *listed[STALL_COUNTERS_MAX];
		size_t unannounced;
	} stalls;
};

/* Does nothing if it is enabled like that already. */
bool warp_sampler_enable(struct warp_sampler *sampler, CUcontext context,
			 struct warp_interval interval, bool is_serial);

/* Safe whether or not it is enabled. */
void warp_sampler_disable(struct warp_sampler *sampler);

/* For each pass, once it is enabled. */
bool warp_sampler_load_stalls(struct warp_sampler *sampler);

/* Around one launch or range, with the GPU idle and the range profiler off. */
enum reason warp_sampler_start(struct warp_sampler *sampler);
enum reason warp_sampler_stop(struct warp_sampler *sampler, struct values *values,
			      Acu__SourceValues *message);

void warp_sampler_finish(struct warp_sampler *sampler);
