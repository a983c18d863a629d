/* What the trace in a live report adds to the overview of its launches. */
#pragma once

#include "client/analysis/overview/overview.h"
#include "client/report/report_source.h"

/* After the launches, and before overview_conclude(). It does nothing unless all reports are live.
 */
void live_totals_add(struct overview *overview, const struct options *options,
		     const struct report_source *sources, size_t count);
