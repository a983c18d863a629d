/* The light mode: a trace of kernels alone, which acud sums for Prometheus. */
#pragma once

#include "agent/trace/outbox.h"

/* Whether the environment asks for it, and no session of acu has a claim on the process. */
bool monitoring_is_wanted(void);

/*
 * Reads the user's settings, and reports the bad ones. Call it once, before any runtime calls
 * exit_at_end(), so that the last words come after the last flush.
 */
struct outbox_limits monitoring_start(void);
