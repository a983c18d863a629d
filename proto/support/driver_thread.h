/* The threads that the CUDA driver starts in a process. A forked child has none. */
#pragma once

#include <stdbool.h>
#include <string.h>

#define DRIVER_THREAD_PREFIX "cuda"
#define DRIVER_THREAD_DIGITS 11

/* `name` is as /proc gives it, with its newline. */
static inline bool is_driver_thread(const char *name)
{
	if (strncmp(name, DRIVER_THREAD_PREFIX, strlen(DRIVER_THREAD_PREFIX)))
		return false;
	name += strlen(DRIVER_THREAD_PREFIX);
	return !strcmp(name, "-EvtHandlr\n") ||
	       strspn(name, "0123456789abcdef") == DRIVER_THREAD_DIGITS;
}
