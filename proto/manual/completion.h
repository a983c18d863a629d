/* A table of options as variables of a bash function. */
#pragma once

#include <glib.h>

#include "proto/manual/option.h"

/* `arguments` gives each long option's argument, and `long_forms` each short option's long one. */
void completion_append_tables(GString *text, const struct option_entry *table, size_t count);
