/* Starts and stops a GPU's counters as the agent would, to learn whether that works. */
#pragma once

#include <cupti.h>

#include "daemon/backends/backend.h"

/* The context must be current. Sets `why`, a clause, unless it succeeds. */
CUptiResult counter_trial_run(const struct backend_setup *setup, CUcontext context, CUdevice device,
			      GError **why);
