/* The private folder that a session's agents meet in. */
#pragma once

#include <glib.h>

/* Returns its path for g_free(), or NULL. */
char *session_folder_create(GError **error);

/* The paths of what it holds, for g_free(). */
char *session_folder_socket(const char *folder);
char *session_folder_counts(const char *folder);

void session_folder_remove(const char *folder);
