/* Turns options into what the worker and the agents act on. */
#pragma once

#include "client/cli/options.h"
#include "report.pb-c.h"

/* For message_free(). NULL if an option's value is malformed or does not fit the mode. */
Acu__Settings *settings_from_options(const struct options *options, GError **error);
