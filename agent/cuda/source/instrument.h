/* One way to measure single instructions. Reasons are strings that last; NULL means success. */
#pragma once

#include "agent/cuda/counters/route.h"

struct instrument {
	/* For one pass. switch_off() follows in any case. */
	const char *(*switch_on)(const struct hold *hold);
	void (*switch_off)(void);
	/* Optional: whether this pass measures the launch at this place. */
	bool (*includes)(uint32_t place);
	/* Around one launch or span, with the GPU idle. end() adds its readings. */
	const char *(*begin)(void);
	const char *(*end)(Acu__SourceValues *message);
};

extern const struct instrument instruction_counter, warp_sampler;

/*
 * CUPTI can place a function's samples only if sampling was enabled at its first launch. Call this
 * just before the range profiler starts, which then keeps the hardware from the sampler.
 */
void warp_sampler_get_ready(const struct hold *hold);

/*
 * CUPTI drops its state for a context only if counting is on as the context ends. State that is
 * left faults the next context at that address, and crashes CUPTI's exit handler. Call this from
 * the callback for the context's end.
 */
void instruction_counter_leave_context(struct context *ending);

/* Drops that state for all contexts of the device, for good, as cuptiFinalize() does not. */
void instruction_counter_leave_device(struct context *current);
