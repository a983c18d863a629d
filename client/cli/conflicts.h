/* Options that make no sense with a trace, or with --top. */
#pragma once

#include "client/cli/options.h"

#define RAW_NEEDS_TRACE "--raw is for traces. For every metric of a profile, use --page raw."
#define PROFILE_IS_NO_TRACE "%s holds a profile, not a trace. Record one with --trace."

/* What the command line alone can tell. */
bool trace_check_combination(const struct options *options, GError **error);

/* Fails for an option whose result a trace cannot give. */
bool trace_check_options(const struct options *options, GError **error);

/* One line for each option that is given, but has no effect on a trace. */
void trace_warn_of_ignored(const struct options *options);
