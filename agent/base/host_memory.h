/* How much more of the host's memory this process could take. */
#pragma once

#include <stddef.h>

/* The least that the machine, its control groups and its own limit leave. 0 if unknown. */
size_t host_memory_available(void);
