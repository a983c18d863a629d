/* Kernel names, each sent to the worker, and matched by it, once. Safe from any thread. */
#pragma once

#include "filter.pb-c.h"

/* Longer names are cut. */
#define FUNCTION_NAME_MAX_BYTES (256 << 10)

struct function {
	uint32_t id;
	char *symbol;
	Acu__NameVerdict verdict;
};

/* Lives as long as the process. NULL without memory. */
const struct function *function_intern(const char *symbol);
