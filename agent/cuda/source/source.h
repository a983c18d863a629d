/*
 * The passes that measure single instructions. What CUPTI cannot give is a launch's missing reason,
 * and no failure of the pass. The context must be current.
 */
#pragma once

#include "agent/cuda/source/warp_sampler.h"

struct source {
	struct values values;
	struct warp_sampler sampler;
	struct warp_intervals intervals;
	struct context *context;
	/* NO_SOURCE_PASS outside a pass. */
	Acu__SourcePass pass;
	enum reason why_off;
	enum reason why_not_begun;
	/* Of the next launch in the window. */
	uint32_t place;
};

/*
 * CUPTI can place a function's warp samples only if sampling was enabled at its first launch. Call
 * this before the range profiler starts. For single kernels that must follow at once, as it then
 * keeps the hardware from the sampler.
 */
bool source_enable_sampler(struct source *source, const struct context *context, bool of_kernels);

/* In whichever context it is enabled. */
void source_disable_sampler(struct source *source);

/* `of_kernels` is false where all the work between two marks is measured as one. */
void source_begin_pass(struct source *source, struct context *context, Acu__SourcePass pass,
		       bool of_kernels);

/* Safe outside a pass too. */
void source_end_pass(struct source *source);

/* Both wait for the GPU, and are false if it has failed. The end sends the launch's values. */
bool source_begin_launch(struct source *source);
bool source_end_launch(struct source *source, bool was_launched);

void source_finish(struct source *source);
