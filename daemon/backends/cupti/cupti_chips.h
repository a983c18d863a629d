/* The chips that a CUPTI has catalogues for. */
#pragma once

#include <glib.h>

/* With "", the first GPU's, for which the driver must be started. For g_free(), or NULL. */
char *cupti_find_chip(const char *library_path, const char *chip, GError **why);
