/* Reads a counter of a kernel of its own as the agent would, to learn whether that works. */
#pragma once

#include <cupti.h>

#include "daemon/backends/backend.h"

#define TRIAL_THREADS 256

/* The context must be current. Sets `why`, a clause, unless the counter is TRIAL_THREADS. */
CUptiResult counter_trial_run(const struct backend_setup *setup, CUcontext context, CUdevice device,
			      GError **why);
