/* Chooses how one launch is measured: in a window or a range, by timing alone, or not at all. */
#pragma once

#include "agent/cuda/intercept/profiler.h"

enum disposition launch_call_enter(struct profiler *profiler, struct call *call);
