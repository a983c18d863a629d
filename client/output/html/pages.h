/* --html. Both pages warn if kernels did not fit. */
#pragma once

#include "client/output/diff/comparison.h"

/* False if a report could not be read. `is_repeat` holds back notices, as a page has given them. */
bool report_page_write(FILE *out, const struct options *options, bool is_trace,
		       const struct import_criteria *rules, const struct report_source *sources,
		       size_t count, bool is_repeat);

void diff_page_write(FILE *out, const struct comparison *comparison);
