/* A set of Acu__KernelTotal, which finds them by card and name. It owns none of them. */
#pragma once

#include <glib.h>

#include "monitoring.pb-c.h"

GHashTable *kernel_total_set_create(void);

/* For one that has its name from g_malloc(), at the start of a block from it too. */
void kernel_total_free(void *total);
