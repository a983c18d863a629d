/* Prints reports in the format that the command line asks for. */
#pragma once

#include "client/analysis/profile/launch_reader.h"

/* A report that cannot be read gets its own error line, and the others are still printed. */
bool printout_run(FILE *out, const struct options *options, const struct import_criteria *rules,
		  const struct report_source *sources, size_t count);
