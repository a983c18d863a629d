/* What --operator and --module make of a launch's caller. */
#pragma once

#include "filter.pb-c.h"
#include "proto/filter/pattern.h"

/*
 * Any operator around the launch counts, and in a backward pass those of the forward call. A plain
 * name may leave out the namespace. `pattern` is NULL for a plain name.
 */
bool caller_match_operator(const Acu__Caller *caller, const char *wanted,
			   const struct pattern *pattern);

/* A plain name is any run of whole parts of the path, so it takes in the modules below. */
bool caller_match_module(const Acu__Caller *caller, const char *wanted,
			 const struct pattern *pattern);
