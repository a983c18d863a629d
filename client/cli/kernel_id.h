/* Reads --kernel-id: CONTEXT:STREAM:[regex:]NAME[:INVOCATION]. */
#pragma once

#include <glib.h>

#include "filter.pb-c.h"

/* For message_free(), or NULL. Its regular expressions are not checked yet. */
Acu__KernelId *kernel_id_parse(const char *text, GError **error);
