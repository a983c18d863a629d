/*
 * The process's hold on a device's counters: acud's lease and CUPTI's range profiler, which come
 * and go together. Starting them takes 0.4 s, so they are kept from one window to the next.
 */
#pragma once

#include "agent/cuda/context.h"

/* Returns why this process cannot read counters, or NULL and the chip's name. */
const char *counters_probe(CUcontext context, CUdevice device, const char **chip);

/* Returns why not, as a string that lasts, or NULL. The context must be current. */
const char *counters_acquire(struct context *context, unsigned window_size);
void counters_release(void);

/* The context that has the counters, or NULL. */
const struct context *counters_holder(void);

/* The most launches that one window may measure. */
unsigned counters_capacity(void);

/* Like counters_acquire(). After a failure of this or the next three, release the counters. */
const char *counters_start_window(void);

/* Ends the first pass, now that its number of launches is known. */
bool counters_stop_first_pass(unsigned launch_count);

bool counters_start_pass(void);
bool counters_stop_pass(void);
bool counters_need_more_passes(void);

/* Sends what was measured. False if it does not hold exactly one range for each launch. */
bool counters_send(unsigned launch_count);

/* Makes ready for the next window. */
bool counters_end_window(void);
