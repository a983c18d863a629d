/* Runs of command buffers, which OpenCL times only as a whole. */
#pragma once

#include "agent/opencl/command_buffers.h"

/* A trace gets one event for the run. Dispatch counts get each kernel, without its time. */
cl_int buffer_runs_trace(const struct buffer_run *run, cl_event *program_event);
