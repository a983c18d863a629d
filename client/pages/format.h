/* How values and launch shapes are written, the same in every locale and on every page. */
#pragma once

#include <float.h>

#include "client/report/report.h"

#define FORMATTED_BYTES (DBL_MAX_10_EXP + 8)

/* Returns `text`. Cycles and whole counts have no decimals; times, rates and shares have two. */
char *format_value(const struct metric_value *value, char text[FORMATTED_BYTES]);

/* Returns `text`: "(128,1,1)", or "(?,?,?)" for a shape that the runtime kept to itself. */
char *format_shape(const uint64_t *extents, size_t count, char text[FORMATTED_BYTES]);
