/* The private folder that holds a session's agent socket. */
#pragma once

#include <glib.h>

/* Returns its path for g_free(), or NULL. */
char *session_folder_create(GError **error);

/* The socket's path, for g_free(). */
char *session_folder_socket(const char *folder);

void session_folder_remove(const char *folder);
