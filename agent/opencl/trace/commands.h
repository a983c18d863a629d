/* Commands that run while the program goes on. Their events are polled for their times. */
#pragma once

#include "agent/opencl/layer.h"
#include "agent/trace/event.h"

/* Starts polling in the background, and finishes the trace when the process exits. */
void commands_start(void);

/* The program has learnt that commands have finished. */
void commands_on_wait(void);

/*
 * Takes over one reference to the event, and `owned_name`, which may be NULL. The command has the
 * times of the call that enqueued it.
 */
void commands_follow(cl_event event, const struct trace_event *command, char *owned_name);
