/* Writes reports in each form that the command line asks for: a page, HTML, a timeline. */
#pragma once

#include "client/cli/streams.h"
#include "client/output/profile/printout.h"

/* False if a report could not be read. */
bool results_write(struct streams *streams, const struct import_criteria *rules,
		   const struct report_source *sources, size_t count);
