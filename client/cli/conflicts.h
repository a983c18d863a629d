/* Options that cannot be combined, or that mean nothing to a trace. */
#pragma once

#include "client/cli/options.h"

#define RAW_NEEDS_TRACE "--raw is for traces. For every metric of a profile, use --page raw."

/* What the command line alone can tell. */
bool conflicts_check(const struct options *options, GError **error);

/* Fails for an option whose result a trace cannot give. */
bool conflicts_check_trace(const struct options *options, GError **error);

/* One line for each option that is given, but has no effect on a trace. */
void conflicts_warn_for_trace(const struct options *options);
