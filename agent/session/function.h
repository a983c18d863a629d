/* Kernel names, each sent to the worker, and matched by it, once. Safe from any thread. */
#pragma once

#include "agent/link/link.h"

struct function {
	uint32_t id;
	char *symbol;
	Acu__NameVerdict verdict;
};

/* Lives as long as the session. Symbols are cut to FUNCTION_NAME_MAX_BYTES. NULL without memory. */
const struct function *function_intern(const char *symbol);

/* As the session ends. */
void function_reset(void);
