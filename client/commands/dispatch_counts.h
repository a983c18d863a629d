/* --monitor and --monitor-environment. acu only sets variables; the agent finds acud by itself. */
#pragma once

#include "client/cli/options.h"

/* Returns an exit status, unless acu has become the program. */
int dispatch_counts_run(const struct options *options, GError **error);
