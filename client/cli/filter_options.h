/* Turns the options that choose launches into a filter. */
#pragma once

#include "client/cli/options.h"
#include "filter.pb-c.h"

/* For message_free(). NULL if any of them is malformed. */
Acu__Filter *filter_from_options(const struct options *options, GError **error);

/* Leaves the result alone if `text` is NULL. */
bool seconds_from_option(const char *option, const char *text, uint64_t *milliseconds,
			 GError **error);

/* --kernel-id CONTEXT:STREAM:[regex:]NAME[:INVOCATION]. For message_free(), or NULL. Its regular
 * expressions are not checked yet. */
Acu__KernelId *filter_parse_kernel_id(const char *text, GError **error);
