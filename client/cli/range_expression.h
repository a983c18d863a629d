/* Reads and writes the expressions of --hgtx-include and --hgtx-exclude. */
#pragma once

#include <glib.h>

#include "filter.pb-c.h"

/* For message_free(), or NULL. The error gives position and cause. */
Acu__RangeExpression *range_expression_parse(const char *text, GError **error);

/* The expression that selects this range, for g_free(). */
char *range_expression_for(const Acu__Range *range);
