/* A process whose dispatches are counted has no acu and no report, so the agent uses stderr. */
#pragma once

#include "proto/support/macros.h"

/* Each writes one line, takes no lock and leaves errno alone. */
PRINTF_LIKE(1) void stderr_log_warn(const char *format, ...);
PRINTF_LIKE(1) void stderr_log_tell(const char *format, ...);
