/* Runs a launch on a CPU device by itself, so that what the process's threads do is its doing. */
#pragma once

#include "agent/opencl/layer.h"
#include "agent/session/launch.h"

/* Hooks the calls that show when waiting for a launch could block the program for ever. */
void isolation_install(cl_icd_dispatch *hooks);

/*
 * Waits for all that the launch would wait for, and has the worker start counting.
 * Returns why not, as a literal, or NULL; then isolation_end() must follow.
 */
const char *isolation_begin(cl_command_queue queue, cl_uint wait_count, const cl_event *waits,
			    const struct launch *launch);

/* Waits for the launch and reports it. Takes over the event, which is NULL if the launch failed. */
void isolation_end(cl_command_queue queue, cl_event event, struct launch *launch);

/* Whether this thread is running an event callback of the program. */
bool isolation_is_in_callback(void);

/* A launch is about to run outside isolation. */
void isolation_disturb(void);

/*
 * Like isolation_disturb(), and isolation_begin() waits for the launch, whatever its queue.
 * The event is NULL if the launch failed, and stays the caller's.
 */
void isolation_outside_begin(void);
void isolation_outside_end(cl_command_queue queue, cl_event event);
