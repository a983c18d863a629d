/* One way to a device's counters. counters.c has the lease. */
#pragma once

#include "agent/cuda/counters/counters.h"
#include "proto/support/pages.h"

/* It shows a launch that we did not see, which would shift all later ones. */
#define SPARE_RANGES 1

/* As the functions of counters.h. */
struct route {
	/* Optional. Lowers the capacity if it has to. */
	enum reason (*start_up)(struct counters *counters);
	/* Also after a failed start_up(). The context is current if `is_entered`. */
	void (*shut_down)(struct counters *counters, bool is_entered);
	bool (*rewind_to)(struct counters *counters, unsigned pass);
	bool (*start_pass)(struct counters *counters);
	bool (*stop_pass)(struct counters *counters, bool is_first, unsigned launch_count);
	bool (*push_range)(struct counters *counters, unsigned index);
	bool (*pop_range)(struct counters *counters);
	/* Only for a route on which kernels do not bound themselves. */
	bool (*drop_range)(struct counters *counters);
	/* Optional. Completes the image, and is false unless it holds one range for each launch. */
	bool (*decode)(struct counters *counters, unsigned launch_count);
};

extern const struct route range_profiler_route, selective_profiler_route, device_wide_route;

static inline void route_advance_pass(struct counters *counters)
{
	counters->next_pass = (counters->next_pass + 1) % counters->setup.plan->passes;
}

/* For one from pages_allocate(). */
static inline void counter_image_free(struct counter_image *image)
{
	pages_free(image->bytes, image->size);
	*image = (struct counter_image){ 0 };
}

/* Gives the chip's name if it can, and why this process cannot read counters if it cannot. */
void range_profiler_probe(CUcontext context, CUdevice device, const char **chip,
			  char refusal[REFUSAL_BYTES]);

/* Replaces the image with a blank one for the capacity, which it lowers if it has to. */
bool range_profiler_create_image(struct counters *counters);
bool range_profiler_image_holds(const struct counter_image *image, unsigned launch_count);
