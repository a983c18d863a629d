/*
 * The folder that a session's agents meet in. It belongs to the monitor, and only the two files in
 * it belong to the user, who can therefore put nothing there for the monitor to trip over.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

/*
 * Makes one below `parent`, or with NULL in a temporary place. Returns its path for g_free() and
 * the agents' socket, bound but not yet listening, or NULL.
 */
char *session_folder_create(const char *parent, uid_t user, int *socket_fd, GError **error);

/* The paths of what it holds, for g_free(). */
char *session_folder_socket(const char *folder);
char *session_folder_counts(const char *folder);

/* Follows no link. */
void session_folder_remove(const char *folder);
