/* Keeps names that came from a program or a file from acting on a terminal. */
#pragma once

#include <glib.h>

/* Spells control characters, direction overrides and invalid UTF-8 as \xNN or \uNNNN. */
void printable_append(GString *out, const char *text);
