/* The launches and counter data of a replay window, while they arrive. */
#pragma once

#include "daemon/user/passes/intake.h"

struct window {
	/* Of struct finished_launch, which own their launches. */
	GArray *launches;
	/* Of struct source_counters, by place. */
	GArray *sources;
	/* Of the first launches, as counters_evaluate() gives them. */
	GPtrArray *values;
	uint8_t *image;
	size_t image_bytes;
	size_t received_bytes;
};

void window_init(struct window *window);
void window_finish(struct window *window);

/* These return -EPROTO for what no agent sends. */
int window_add_launch(struct window *window, const struct finished_launch *launch);
int window_add_counters(struct window *window, const Acu__CounterChunk *chunk);

/* A place beyond the window is ignored. */
void window_add_source(struct window *window, uint32_t place, const struct source_counters *source);

/*
 * Of uint32_t: the places of the launches that are not proven to have left host memory alone.
 * Judges by the counter data received so far, and drops it.
 */
GArray *window_check_host_access(struct window *window);

/* Once the data has every pass: evaluates one more launch ahead of time. False if none is left. */
bool window_evaluate_one(struct window *window);

/* Of uint64_t, as in Acu__Durations. Only where there are source passes. */
GArray *window_durations(struct window *window);

/* Hands every launch on, and leaves the window empty. */
void window_record(struct window *window, struct intake *intake, const Acu__WindowEnd *end);
