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

struct polling {
	/* Such a read may be repeated: it lies in a loop, or in a function that is called. */
	bool is_possible;
	/* Without one, not even a data race can wait, as through an asynchronous copy. */
	bool has_loop;
};

/* Both are true for an architecture whose instructions are unknown. */
struct polling polling_scan(struct machine_code code, bool is_kernel);

/* Whether the kernel belongs to a library whose kernels poll only for their own thread blocks. */
bool polling_stays_within_launch(const char *symbol);
