/*
 * Window replay. The application's own run of some launches is the first counter pass; the window
 * is then replayed whole for each further pass. All of this needs the gate.
 */
#pragma once

#include "agent/cuda/program/step.h"
#include "agent/session/launch.h"

bool window_is_open(void);

/*
 * Makes room for a launch of a kernel or a graph that is about to happen, closing and opening
 * windows as needed. Returns why it cannot be measured, as a string that lasts, or NULL. The
 * context must be current.
 */
const char *window_admit_launch(struct context *context, struct step *step, uint32_t function);

/* Likewise for a launch that is not profiled, a fill or a copy. If false, close the window. */
bool window_admit_passenger(const struct context *context, struct step *step);
bool window_admit_transfer(CUcontext context, const struct step *step);

/* The admitted call has succeeded. Takes over the step. `launch` is NULL for a transfer. */
void window_commit(struct step *step, struct launch *launch);

/* It has failed. Takes over the step too. */
void window_cancel(struct step *step, struct launch *launch);

/* A call that is not recorded is about to happen. Closes the window unless it can do without. */
void window_make_way(enum call_kind kind);

/* Replays, restores, and returns once the launches are in the report. */
void window_close(void);

/* Closes a window that the target has left open. */
void window_tick(void);
