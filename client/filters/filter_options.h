/* Turns the options that choose launches into a filter. */
#pragma once

#include "client/options.h"
#include "filter.pb-c.h"

/* For message_free(). NULL if any of them is malformed. */
Acu__Filter *filter_from_options(const struct options *options, GError **error);
