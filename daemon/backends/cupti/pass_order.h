/* The order in which CUPTI gets the names of a plan, which decides what the first pass holds. */
#pragma once

#include "daemon/backends/cupti/cupti_host.h"

/* Adds those of `names` that a live session would count, as far as they fit one pass with
 * `ordered`. */
void pass_order_add_essentials(struct cupti_host *host, const char *const *names, size_t count,
			       GPtrArray *ordered);

/* Adds all of `names` but those that are among the first `first_count` of `ordered`. */
void pass_order_add_rest(const char *const *names, size_t count, size_t first_count,
			 GPtrArray *ordered);
