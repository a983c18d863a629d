/* The kernels in command buffers (cl_khr_command_buffer), whose calls bypass the dispatch table. */
#pragma once

#include "agent/opencl/call.h"

/* `handle` takes each call of clEnqueueCommandBufferKHR(), and returns its result. */
void command_buffers_install(cl_icd_dispatch *hooks, uintptr_t (*handle)(struct call *call));
