#include "agent/cuda/replay/unused_pointers.h"

#include "agent/cuda/program/program.h"

#define WORD_BITS 64
/* A window that uses host memory has no values, so a kernel gets few chances to cause that. */
#define DOUBTS_MAX 2

uint64_t unused_pointers_candidates(const struct context *context, const struct step *step)
{
	uint64_t words = 0;

	for (size_t i = 0; step->kernel && i < step_word_count(step); i++) {
		const struct region *region =
			memory_find(&context->program->memory, step_word(step, i));

		if (region && region->kind == REGION_PINNED)
			words |= 1ULL << i % WORD_BITS;
	}
	return words;
}

bool unused_pointers_are_worth_a_trial(const struct kernel *kernel)
{
	return kernel->pinned_doubts < DOUBTS_MAX;
}

void unused_pointers_end_trial(struct kernel *kernel, uint64_t words, bool has_spared_host)
{
	if (has_spared_host)
		kernel->unused_pinned_words |= words;
	else
		kernel->pinned_doubts = DOUBTS_MAX;
}

void unused_pointers_doubt(const struct context *context, const struct step *step)
{
	if (!step->kernel ||
	    !unused_pointers_include(step->kernel, unused_pointers_candidates(context, step)))
		return;
	step->kernel->unused_pinned_words = 0;
	step->kernel->pinned_doubts++;
}
