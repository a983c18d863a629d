/* Something that happened in the process or on a device. */
#pragma once

#include <stdbool.h>

#include "agent.pb-c.h"

/* Called on the sender's thread, as it may wait for the worker. NULL on failure. */
typedef const Acu__DevicePlan *(*trace_device_fn)(uintptr_t handle);

/* As Acu__TraceSite. It has no padding, so that it can be compared as bytes. */
struct trace_traits {
	/* NULL on the host. */
	trace_device_fn find_device;
	uintptr_t device;
	uint64_t context;
	uint64_t stream;
	/* All zero where there is none. */
	uint64_t grid[3];
	uint64_t block[3];
	uint64_t thread_count;
	uint32_t thread;
	uint8_t registers;
	uint8_t kind;
	bool is_in_graph;
	bool found_nothing;
};

struct trace_event {
	struct trace_traits traits;
	/* These two are copied. The domain may be NULL. */
	const char *name;
	const char *domain;
	/* By trace_now_ns(). */
	int64_t start_ns;
	int64_t end_ns;
	uint64_t correlation;
	uint64_t bytes;
	/* The id of a caller, or 0. */
	uint32_t caller;
};
