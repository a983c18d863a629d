/* Kernel names, each sent to the worker once. Safe from any thread. */
#pragma once

#include <stdint.h>

/* Longer names are cut. */
#define FUNCTION_NAME_MAX_BYTES (256 << 10)

struct function {
	uint32_t id;
	char *symbol;
};

/* Lives as long as the process. NULL without memory. */
const struct function *function_intern(const char *symbol);
