/* --import: prints saved reports. Needs neither a daemon nor a device. */
#pragma once

#include "client/analysis/profile/import_filter.h"
#include "client/cli/streams.h"

/* Of struct report_source, for g_array_unref(). What is not a report gets an error line. */
GArray *import_find(const GPtrArray *names);

/* Returns an exit status. Each report that cannot be read gets an error line. */
int import_run(struct streams *streams, const struct import_criteria *rules, GError **error);
