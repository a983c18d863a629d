/*
 * Samples the warps of a launch as the program makes it, where there are no counters and nothing is
 * replayed. The gate is held from the beginning to the end.
 */
#pragma once

#include "agent/cuda/context.h"
#include "agent/launch.h"

/* What the launch's readings will be known by. */
uint64_t own_run_next_serial(void);

/* The context must be current. Both wait for the GPU. */
void own_run_begin(struct context *context, const struct launch *launch);
void own_run_end(bool was_launched);
