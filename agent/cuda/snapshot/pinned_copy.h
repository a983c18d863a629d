/*
 * A copy of pinned memory that the program's run has left alone, in case a kernel writes there only
 * when it is repeated. The host may write to it too, so it is put back only once a counter has
 * shown that the replay touched host memory. The store's context must be current.
 */
#pragma once

#include "agent/cuda/snapshot/copy_store.h"

struct pinned_copy {
	const struct context *context;
	/* The regions, one after the other. Zero if they are too large. */
	CUdeviceptr bytes;
	/* Of the program's other threads, as it was taken. */
	int64_t others_time_ns;
};

/* It lasts as long as the store is open, and the program's memory must stay mapped meanwhile. */
struct pinned_copy pinned_copy_take(struct copy_store *store);

/* False if there is no copy, or the memory has changed while another thread ran. */
bool pinned_copy_put_back(const struct pinned_copy *copy);
