/* Prints reports in the format that the command line asks for. */
#pragma once

#include "client/analysis/profile/import_filter.h"
#include "client/report/report_source.h"

/* A report that cannot be read gets its own error line, and the others are still printed. */
bool printout_run(FILE *out, const struct options *options, const struct import_criteria *rules,
		  const struct report_source *sources, size_t count);

struct printer;

/* Shows the raw page of each launch to the caller's own printer, and does not finish that. */
bool printout_feed(FILE *out, struct printer *printer, const struct import_criteria *rules,
		   const struct report_source *sources, size_t count);
