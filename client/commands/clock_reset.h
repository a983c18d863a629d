/* --clock-control reset. */
#pragma once

#include "client/cli/options.h"

/* Returns an exit status. */
int clock_reset_run(const struct options *options, GError **error);
