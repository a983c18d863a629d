/* The launches and counter data of a window, while they arrive. */
#pragma once

#include "daemon/user/passes/intake.h"
#include "daemon/user/passes/repeats.h"

struct window {
	/* Of struct window_launch, by place. */
	GArray *launches;
	/* Of struct source_counters, likewise. They may come before their launches. */
	GArray *sources;
	uint8_t *image;
	size_t image_bytes;
	size_t received_bytes;
	guint announced_count;
	/* They outlast each window. */
	struct repeats repeats;
};

void window_init(struct window *window);
void window_finish(struct window *window);

/* These return -EPROTO for what no agent sends. */
int window_add_launch(struct window *window, const struct finished_launch *launch);
int window_add_counters(struct window *window, const Acu__CounterChunk *chunk);

/* Evaluates the counter data received so far, and drops it. The agent meanwhile goes on. */
int window_add_span(struct window *window, const Acu__Span *span);

/* A place beyond the window is ignored. */
void window_add_source(struct window *window, uint32_t place, const struct source_counters *source);

/* NULL unless the window has a launch on that device there. It lasts until the next is added. */
struct series *window_series(const struct window *window, uint32_t place,
			     const struct device *device);

/* Both of uint32_t, as in Acu__HostAccess. The first drops the counter data too. */
GArray *window_check_host_access(struct window *window, bool is_one_range);
GArray *window_list_host_access_of_replay(const struct window *window);

/* Of protobuf_c_boolean, as in Acu__Repeats. */
GArray *window_find_repeats(struct window *window);

/* Of uint64_t, as in Acu__Durations. Only where there are source passes. */
GArray *window_durations(const struct window *window);

/* Tells the user of the launches so far. */
void window_announce(struct window *window, struct intake *intake);

/* Hands every launch on, and leaves the window empty. */
void window_record(struct window *window, struct intake *intake, const Acu__WindowEnd *end);
