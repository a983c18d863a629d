/* Keeps names that came from a program or a file from acting on whatever shows them. */
#pragma once

#include <glib.h>

/* Spells control characters, direction overrides and invalid UTF-8 as \xNN or \uNNNN. */
void printable_append(GString *out, const char *text);

/* As a JSON string, with its quotes. Invalid UTF-8 becomes U+FFFD. */
void printable_append_json(GString *out, const char *text);

/* As a quoted CSV field that no spreadsheet takes for a formula. */
void printable_append_csv(GString *out, const char *text);
