/* A private folder in which agents leave the binaries that they have measured. */
#pragma once

#include <glib.h>

/* An absolute path for g_free(), or NULL if there is no place for it. */
char *binary_folder_create(void);

/* Accepts NULL. */
void binary_folder_remove(const char *folder);
