/*
 * A counted launch returns only once its kernel has ended, so a kernel that waits for later work
 * would never end. Work that cannot be replayed is therefore only timed and watched if it can wait.
 * Where that is merely unlikely, launches are counted once one like them has ended by itself. All
 * of this needs the call lock.
 */
#pragma once

#include "agent/cuda/replay/call.h"
#include "agent/cuda/replay/measurement.h"
#include "agent/cuda/replay/rotation.h"

/* Instead of STALL_NS, for a launch that is likely to wait. */
#define LIKELY_STALL_NS (20 * NS_PER_MS)

/* From the entry to the exit of a launch call, which must hold the call lock meanwhile. */
struct wait_check {
	/* The kernel's or the graph's `checked_forms`. NULL if no launch is being checked. */
	unsigned *checked_forms;
	unsigned form;
	/* May be NULL. */
	struct rotation *rotation;
	int64_t patience_ns;
	/* NULL for a graph. A kernel is judged again, as its launch may have shown its code. */
	const struct kernel *kernel;
	enum waiting waiting;
	enum reason why_not_replayed;
};

/* Whether the launch must not be counted in place. */
bool wait_check_is_needed(const struct context *context, const struct step *step);

/*
 * For a launch that is about to be timed on an idle GPU, as `why` keeps it from being replayed. It
 * borrows the counters of its repeats.
 */
struct wait_check wait_check_begin(const struct context *context, struct call *call,
				   enum reason why);

/* At the exit of any call. Waits for the launch, if one is being checked and was made. */
void wait_check_end(struct wait_check *check, struct measurement *measurement, struct call *call);
