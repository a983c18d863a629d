/* Errors that carry a sentence for the user. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proto/support/macros.h"

PRINTF_LIKE(2) void failure_set(GError **error, const char *format, ...);

/* Sets `error` and is false, for `return fail(error, ...)`. */
#define fail(...) (failure_set(__VA_ARGS__), false)

/* Flushes the standard output. Fails if anything that was written to it is lost. */
bool failure_check_stdout(GError **error);
