/* --list-sets, --list-sections, --list-metrics and --query-metrics. */
#pragma once

#include "client/sections/selection.h"

bool listings_are_wanted(const struct options *options);

/* Appends every listing that the options ask for. */
bool listings_append(GString *text, const struct options *options, const struct choice *choice,
		     const struct metric_scope *scope, GError **error);
