/* What acud is doing, for --status. */
#pragma once

#include "client/cli/options.h"

/* Returns an exit status. */
int status_run(const struct options *options, GError **error);
