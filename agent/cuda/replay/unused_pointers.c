#include "agent/cuda/replay/unused_pointers.h"

#include "agent/cuda/program/program.h"

#define WORD_BITS 64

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

void unused_pointers_end_trial(const struct call_log *log, uint64_t words, bool has_spared_host)
{
	for (size_t i = 0; i < log->steps.count; i++) {
		struct kernel *kernel = log->steps.items[i].kernel;

		if (kernel && has_spared_host)
			kernel->unused_pinned_words |= words;
		else if (kernel)
			kernel->uses_pinned_memory = true;
	}
}

void unused_pointers_forget(const struct call_log *log)
{
	for (size_t i = 0; i < log->steps.count; i++)
		if (log->steps.items[i].kernel)
			log->steps.items[i].kernel->unused_pinned_words = 0;
}
