/*
 * Arguments often hold an address of pinned memory that their kernel never uses, such as stack
 * litter in a structure's padding. Each such launch would be a window of its own. So the first is
 * tried under the guard, and if it leaves the host alone, later ones share guarded windows.
 */
#pragma once

#include "agent/cuda/replay/call_log.h"

/* The words of a kernel's launch that point to pinned memory, as in struct kernel. */
uint64_t unused_pointers_candidates(const struct context *context, const struct step *step);

static inline bool unused_pointers_include(const struct kernel *kernel, uint64_t words)
{
	return words && !(words & ~kernel->unused_pinned_words);
}

/* Once the guard has answered for a window that tried these words of its one launch. */
void unused_pointers_end_trial(const struct call_log *log, uint64_t words, bool has_spared_host);

/* For a window that has used host memory or got stuck: its kernels must be tried anew. */
void unused_pointers_forget(const struct call_log *log);
