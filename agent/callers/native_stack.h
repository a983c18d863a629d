/* The calling thread's native frames, and the objects that the process has loaded. */
#pragma once

#include "agent/base/number_map.h"
#include "agent/base/vector.h"
#include "agent/callers/description.h"

/* One thread's memory of return addresses. Starts out zeroed. */
struct native_places {
	struct number_map by_address;
	/* Stacks that were unwound, and which of a kernel's is replaced next. */
	struct number_map walks;
	unsigned next_walk;
	uint64_t generation;
};

/*
 * Adds the innermost function that is the program's, and its file. `kernel` may be NULL; nvcc gives
 * its symbol to the stub that launches it.
 */
void native_stack_describe(struct native_places *places, const char *kernel,
			   struct description *description);

void native_places_finish(struct native_places *places);

/* Return addresses, from the outermost. Starts out zeroed. */
struct native_frames {
	VECTOR(uintptr_t) addresses;
};

/* Replaces them with the calling thread's. There are none if memory runs out. */
void native_frames_read(struct native_frames *frames);

/* How many of the outermost are the same. */
size_t native_frames_shared(const struct native_frames *a, const struct native_frames *b);

/* Changes whenever an object is loaded or unloaded. Never 0. */
uint64_t native_stack_generation(void);

bool native_stack_has_library(const char *file_name);
