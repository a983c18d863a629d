/* Times the program's OpenCL calls, and follows the commands that they enqueue. */
#pragma once

#include "agent/opencl/layer.h"

/* Goes around the hooks that are there already. */
void traced_calls_install(cl_icd_dispatch *hooks);
