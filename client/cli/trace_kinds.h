/* The kinds of event in a trace, by name. */
#pragma once

#include "client/cli/options.h"
#include "trace.pb-c.h"

const char *trace_kind_name(Acu__TraceKind kind);

/* As in Settings.trace_kinds; 0 if the options ask for no trace. */
bool trace_kinds_from_options(const struct options *options, uint32_t *kinds, GError **error);
