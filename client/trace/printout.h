/* Prints traces in the format that the command line asks for. */
#pragma once

#include "client/pages/printout.h"

/* By its first records. False too for a report that cannot be read. */
bool trace_is_in(const struct report_source *source);

/* Several reports make one page. One that cannot be read gets an error line and is left out. */
bool trace_printout_run(FILE *out, const struct options *options,
			const struct report_source *sources, size_t count);
