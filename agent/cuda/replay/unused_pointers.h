/*
 * Arguments often hold an address of pinned memory that their kernel never uses, such as stack
 * litter in a structure's padding. Each such launch would be a window of its own. So the first is
 * tried under the guard, and if it leaves the host alone, later ones share guarded windows.
 */
#pragma once

#include "agent/cuda/program/step.h"

/* The words of a kernel's launch that point to pinned memory, as in struct kernel. */
uint64_t unused_pointers_candidates(const struct context *context, const struct step *step);

static inline bool unused_pointers_include(const struct kernel *kernel, uint64_t words)
{
	return words && !(words & ~kernel->unused_pinned_words);
}

bool unused_pointers_are_worth_a_trial(const struct kernel *kernel);
void unused_pointers_end_trial(struct kernel *kernel, uint64_t words, bool has_spared_host);

/* For each step of a shared window that has used host memory. */
void unused_pointers_doubt(const struct context *context, const struct step *step);
