/* A process whose dispatches are counted has no acu and no report, so the agent uses stderr. */
#pragma once

#include "proto/support/macros.h"

/* Writes one line, takes no lock and leaves errno alone. `level` is "WARNING" or "PROF". */
PRINTF_LIKE(2) void stderr_log(const char *level, const char *format, ...);
