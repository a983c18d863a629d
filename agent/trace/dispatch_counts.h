/* Dispatch counts: a trace of kernels alone, which acud sums for Prometheus. */
#pragma once

#include "agent/trace/delivery.h"

/*
 * Reads the user's settings, and reports the bad ones. Call it once, before any runtime calls
 * exit_at_end(), so that the summary comes after the last flush.
 */
struct delivery_limits dispatch_counts_start(void);

/* Writes the summary and any warning, once: at the exit, or as the session ends. */
void dispatch_counts_finish(void);
