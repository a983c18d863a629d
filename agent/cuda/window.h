/*
 * Window replay. The application's own run of some launches is the first counter pass; the window
 * is then replayed whole for each further pass. All of this needs the gate.
 */
#pragma once

#include "agent/cuda/step.h"
#include "agent/launch.h"

void window_configure(const Acu__Settings *settings);

bool window_is_open(void);

/*
 * Makes room for a launch that is about to happen, closing and opening windows as needed.
 * Returns why it cannot be measured, as a string that lasts, or NULL. The context must be current.
 */
const char *window_admit_launch(struct context *context, const struct step *step);

/* Likewise for a launch that is not profiled, a fill or a copy. If false, close the window. */
bool window_admit_passenger(const struct context *context, const struct step *step);
bool window_admit_transfer(CUcontext context, const struct step *step);

/* The admitted call has succeeded. Takes over the step. `launch` is NULL for a transfer. */
void window_commit(struct step *step, struct launch *launch);

/* The function behind the handle if the window holds a launch of it, or NULL. */
CUfunction window_loaded_kernel(CUfunction handle);

/* Whether a recorded launch of this function has more dynamic shared memory than `bytes`. */
bool window_needs_shared_memory(CUfunction handle, int bytes);

/* Replays, restores, and returns once the launches are in the report. */
void window_close(void);

/* Closes a window that the target has left open, and returns counters that are idle or wanted. */
void window_tick(void);

/* The tick could not return them, as the target kept the GPU busy. */
bool window_has_counters_due(void);
