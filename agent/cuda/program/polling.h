/*
 * Whether machine code can wait for memory to change. Under CUDA's memory model, a write by other
 * work is seen only by a volatile or atomic read, or after a fence.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct machine_code {
	const char *bytes;
	size_t size;
	/* Such as 90 for sm_90. */
	unsigned architecture;
};

/*
 * True if such a read may be repeated: it lies in a loop, or in a function that is called. Also
 * true for an architecture whose instructions are unknown.
 */
bool polling_is_possible(struct machine_code code, bool is_kernel);

/*
 * Without a loop, not even a data race can wait, as through an asynchronous copy or a read that
 * misses the cache. True for an architecture whose instructions are unknown.
 */
bool polling_has_loop(struct machine_code code);

/* Whether the kernel belongs to a library whose kernels poll only for their own thread blocks. */
bool polling_stays_within_launch(const char *symbol);
