/* Finds the CUPTI that suits the driver best, in toolkits, wheels and conda environments. */
#pragma once

#include <glib.h>

#define CUPTI_VARIABLE "ACU_CUPTI_LIBRARY"

/* $ACU_CUPTI_LIBRARY, or NULL. */
const char *cupti_search_named(void);

/*
 * Returns a path that lasts, or NULL with a clause that says what to install. `driver_release` is 0
 * without a driver.
 */
const char *cupti_search(int driver_release, GError **why);
