/*
 * The process's hold on a device's counters: acud's lease and a route to them, which come
 * and go together. Starting them takes 0.4 s, so they are kept from one window to the next.
 */
#pragma once

#include "agent/cuda/program/context.h"

enum counted {
	/* Each launch by itself; see counters_mark_kernel(). */
	COUNT_KERNELS,
	/* All the work between counters_begin_span() and counters_end_span() as one. */
	COUNT_SPANS,
};

enum kernel_mark {
	KERNEL_BEGINS,
	KERNEL_ENDS,
	KERNEL_WAS_NOT_LAUNCHED,
};

/* Returns why not, as a string that lasts, or NULL. The context must be current. */
const char *counters_acquire(struct context *context, enum counted counted, unsigned window_size);
void counters_release(void);

/* The context that has the counters, or NULL. */
const struct context *counters_holder(void);
int64_t counters_held_since_ns(void);

/* The most launches that one window may measure. */
unsigned counters_capacity(void);

unsigned counters_next_pass(void);

/* Why acud turned a step down, as a string that lasts. NULL if a failure had another cause. */
const char *counters_objection(void);

/*
 * Drops what was measured, and runs empty passes until `pass` is next. After a failure of this or
 * a pass, release the counters.
 */
bool counters_rewind_to(unsigned pass);

/* Ends the first pass since then, now that its number of launches is known. */
bool counters_stop_first_pass(unsigned launch_count);

/*
 * Makes the passes from now on of this kind, or with NO_SOURCE_PASS those of the plan again.
 * Sampling warps stops the counters and drops what they measured.
 */
void counters_choose(Acu__SourcePass source_pass);

/* If so, the next rewind takes as long as acquiring them. */
bool counters_are_stopped(void);

bool counters_start_pass(void);
bool counters_stop_pass(void);

/* Both wait for the GPU. */
bool counters_begin_span(unsigned index);
bool counters_end_span(void);

/* Goes around each launch of a kernel. In a pass, the kernel has finished after its end mark. */
bool counters_mark_kernel(enum kernel_mark mark);

/* Sends what was measured. False if it does not hold exactly one range for each launch. */
bool counters_send(unsigned launch_count);
