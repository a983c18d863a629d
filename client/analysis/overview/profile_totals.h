/* Makes an overview of profiled launches. */
#pragma once

#include "client/analysis/overview/overview.h"
#include "client/analysis/profile/launch_reader.h"

/* Adds the reader's current launch, which must have its advice. */
void profile_totals_add(struct overview *overview, const struct launch_reader *reader,
			bool is_listed);
