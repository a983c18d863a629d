/* OpenCL devices, and the worker's plans for them. */
#pragma once

#include "agent.pb-c.h"
#include "agent/opencl/call.h"

/* The worker hears of a device on first use; a sub-device counts as its root. NULL on failure. */
const Acu__DevicePlan *opencl_device_plan(cl_device_id device);

/* Unlike a sub-device, it lasts. */
cl_device_id opencl_root_device(cl_device_id device);

/* As the session ends. */
void opencl_device_reset(void);
