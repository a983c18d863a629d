/* Prints traces in the format that the command line asks for. */
#pragma once

#include "client/output/profile/printout.h"

enum report_kind {
	REPORT_KIND_UNKNOWN,
	REPORT_KIND_PROFILE,
	REPORT_KIND_TRACE
};

/* By its first records. */
enum report_kind report_kind_of(const struct report_source *source);

/* Several reports make one page. One that cannot be read gets an error line and is left out. */
bool trace_printout_run(FILE *out, const struct options *options,
			const struct report_source *sources, size_t count);
