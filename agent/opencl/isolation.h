/* Runs a launch on a CPU device by itself, so that what the process's threads do is its doing. */
#pragma once

#include "agent/opencl/call.h"

/* Hooks the calls that show when waiting for a launch could block the program for ever. */
void isolation_install(cl_icd_dispatch *hooks);

/*
 * Waits for all that the launch would wait for, passes it on, and reports it with its counters.
 * False if it cannot, with the reason in `launch`; then the call has not been passed on.
 */
bool isolation_run(struct call *call, struct launch *launch);

/*
 * Passes any other launch on. If `is_awaited`, later ones in isolation wait for it, whatever its
 * queue. `event` may be NULL; it gets what call_enqueue() returns.
 */
void isolation_run_outside(struct call *call, bool is_awaited, cl_event *event);

/* How long a command may be waited for, as it could be waiting for the program. */
int64_t isolation_patience_ns(void);

/* As the session ends. */
void isolation_reset(void);
