/* Describes each kernel launch, and has it timed or counted. */
#pragma once

#include "agent/opencl/call.h"

/* Passes the call on. False if it has not, as it runs no kernels or there is no profile. */
bool enqueue_profiled(struct call *call);
