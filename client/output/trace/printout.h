/* Prints traces in the format that the command line asks for. */
#pragma once

#include "client/cli/options.h"
#include "client/report/report_source.h"

/* Several reports make one page. One that cannot be read gets an error line and is left out. */
bool trace_printout_run(FILE *out, const struct options *options,
			const struct report_source *sources, size_t count);
