/* For whoever starts a GPU's counters, and finds that someone else has them. */
#pragma once

#include "proto/support/clock.h"

/* A killed process gives up its lease sooner than the counters. */
#define BUSY_WAIT_NS (3 * NS_PER_SECOND)
#define BUSY_POLL_NS (50 * NS_PER_MS)

#define WHY_BUSY "another profiler or monitor, such as DCGM, holds the counters"
