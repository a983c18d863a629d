/* Times the program's OpenCL calls, and follows the commands that they enqueue. */
#pragma once

#include "agent/opencl/call.h"

/* Passes the call on. False if it has not, as there is no trace or collection is off. */
bool traced_call(struct call *call);
