/* Exact counts for each instruction, from code that CUPTI patches for the length of a pass. */
#pragma once

#include "agent/cuda/source/values.h"

/* The context must be current for these three. */
enum reason instruction_counter_enable(struct context *context);
void instruction_counter_disable(const struct context *context);

/* Takes the counts so far, with the GPU idle. They are dropped if `values` is NULL. */
enum reason instruction_counter_read(const struct context *context, struct values *values);

/* Whether the device also counts the sectors and wavefronts of accesses to memory. */
bool instruction_counter_has_accesses(const struct device *device);

/*
 * CUPTI drops its state for a context only if counting is on as the context ends. State that is
 * left faults the next context at that address, and crashes CUPTI's exit handler. Call this from
 * the callback for the context's end.
 */
void instruction_counter_leave_context(const struct context *ending);

/* Drops that state for all contexts of the device, for good, as cuptiFinalize() does not. */
void instruction_counter_leave_device(struct context *current);
