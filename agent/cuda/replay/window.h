/*
 * A window is a run of the program's launches that are measured together. Where they can be
 * replayed, the program's calls go through as it made them, and are recorded; all passes come
 * later. Otherwise the launches are counted in place, for one pass. All of this needs the call
 * lock.
 */
#pragma once

#include "agent/cuda/replay/call.h"
#include "agent/cuda/replay/measurement.h"
#include "agent/cuda/replay/rotation.h"
#include "agent/cuda/replay/wait_check.h"

enum window_state {
	WINDOW_CLOSED,
	WINDOW_RECORDED,
	WINDOW_COUNTED,
	/* A recorded one waits for other threads' calls to return, without the call lock. */
	WINDOW_CLOSING,
};

struct window {
	struct measurement *measurement;
	struct rotations rotations;
	enum window_state state;
	/* Of a launch that no window has admitted. */
	struct wait_check check;
	bool has_nodes;
	bool has_host_copies;
	/* They close windows until a launch has taken the blame; see window_outcome.c. */
	bool blames_host_copies;
	unsigned unprofiled_in_a_row;
	/* Different kernels and shapes in it that may use host memory; see window_outcome.c. */
	unsigned suspects;
	/* Events behind every few launches, which show that a long queue is moving. */
	VECTOR(CUevent) markers;
	/* In a counted one: copies that it did not admit may still be running. */
	bool has_made_way;
	/* The program may print before acu has told the user of some launch. */
	bool has_untold_launches;
	int64_t opened_ns;
	int64_t last_used_ns;
	/* Of the last window that was replayed; 0 before the first. */
	int64_t mean_launch_ns;
	bool has_closed_before;
};

static inline bool window_is_open(const struct window *window)
{
	return window->state != WINDOW_CLOSED;
}

/*
 * Makes room for the call's launch of a kernel or a graph, closing and opening windows as needed.
 * Returns why it cannot be measured, and may then have begun `check`. The context must be current.
 */
enum reason window_admit_launch(struct window *window, struct context *context, struct call *call);

/* Likewise for a launch that is not profiled. If false, close the window. */
bool window_admit_unprofiled(struct window *window, struct context *context, struct call *call);

/* At the exit of an admitted launch call, whether it has succeeded or not. */
void window_end_launch(struct window *window, struct call *call);

/* A graph whose nodes are profiled is a window of its own. Add its parts, then end it. */
enum reason window_admit_nodes(struct window *window, struct context *context, struct step *graph);
/* Takes over the part. `launch` is NULL unless it is a kernel. */
void window_add_node(struct window *window, struct step *part, struct launch *launch);
void window_end_nodes(struct window *window);

/* For a call whose step transfers, waits or orders. */
enum disposition window_admit_call(struct window *window, struct call *call);

/* At the exit of one that is RECORDED. */
void window_end_call(struct window *window, struct call *call);

/* Any other call is about to happen. Closes the window unless it can do without. */
void window_make_way(struct window *window, enum call_kind kind);

/* Replays, restores, and returns once the launches are in the report. */
void window_close(struct window *window);

/* Closes a window that the program has left open. */
void window_tick(struct window *window);

void window_finish(struct window *window);
