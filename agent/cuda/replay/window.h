/*
 * Window replay. The program's own run of some launches is the first counter pass; the window is
 * then replayed whole for each further pass. All of this needs the call lock.
 */
#pragma once

#include "agent/cuda/replay/measurement.h"
#include "agent/cuda/replay/rotation.h"

struct window {
	struct measurement *measurement;
	struct rotations rotations;
	bool is_open;
	uint32_t graph_function;
	unsigned unprofiled_in_a_row;
	/* Copies that it did not record may still be running. */
	bool has_made_way;
	/* The program may print before acu has told the user of some launch. */
	bool has_untold_launches;
	int64_t admitted_ns;
	int64_t busy_ns;
	int64_t last_used_ns;
};

/*
 * Makes room for a launch of a kernel or a graph that is about to happen, closing and opening
 * windows as needed. Returns why it cannot be measured. The context must be current.
 */
enum reason window_admit_launch(struct window *window, struct context *context, struct step *step,
				uint32_t function);

/* Likewise for a launch that is not profiled, a fill or a copy. If false, close the window. */
bool window_admit_unprofiled(struct window *window, struct context *context, struct step *step);
bool window_admit_transfer(struct window *window, CUcontext context, const struct step *step);

/* The admitted call has succeeded. Takes over the step. `launch` is NULL for a transfer. */
void window_commit(struct window *window, struct step *step, struct launch *launch);

/* It has failed. Takes over the step too. */
void window_cancel(struct window *window, struct step *step, struct launch *launch);

/* A call that is not recorded is about to happen. Closes the window unless it can do without. */
void window_make_way(struct window *window, enum call_kind kind);

/* Replays, restores, and returns once the launches are in the report. */
void window_close(struct window *window);

/* Closes a window that the program has left open. */
void window_tick(struct window *window);
