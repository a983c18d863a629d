/* Plain text as the source of a manual page. */
#pragma once

#include <glib.h>

#include "proto/manual/option.h"

/* So that what is copied from the page works in a shell. */
void roff_append_literal(GString *text, const char *literal);

/* As a line with a full stop. The options that it names are bold. */
void roff_append_sentence(GString *text, const char *words);

void roff_append_options(GString *text, const struct option_entry *table, size_t count);
