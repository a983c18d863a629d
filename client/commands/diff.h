/* --diff: compares two saved reports. Needs neither a daemon nor a device. */
#pragma once

#include "client/analysis/profile/import_filter.h"
#include "client/cli/streams.h"

/* Returns an exit status. */
int diff_run(struct streams *streams, const struct import_criteria *rules, GError **error);
