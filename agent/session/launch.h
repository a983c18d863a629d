/* What the worker is told about one launch. */
#pragma once

#include <stdbool.h>

#include "agent.pb-c.h"

#define RESOURCE_UNKNOWN (-1)

struct launch {
	uint32_t device;
	uint32_t function;
	uint64_t context;
	uint64_t stream;
	/* All zero where the runtime chose the block size and did not tell. */
	uint64_t grid[3];
	uint64_t block[3];
	uint64_t thread_count;
	Acu__Resources resources;
	uint64_t duration_ns;
	uint32_t ranges;
	/* NULL if unknown. */
	const Acu__Caller *caller;
	bool is_unprofiled;
	Acu__Unit unit;
	uint32_t kernel_count;
	uint32_t rotation;
	uint32_t ordinal;
	uint32_t begun_id;
	bool may_overlap;
	/* A string that outlives the launch, or NULL. */
	const char *missing_reason;
};

/* A launch with every resource unknown. */
struct launch launch_blank(void);

/* The message points into `launch`. Its caller is sent ahead, if it is new. */
Acu__Launch launch_message(struct launch *launch);
