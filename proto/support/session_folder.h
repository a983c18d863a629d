/*
 * The folder that a session's agents meet in. One that the service makes stays root's, and only the
 * two sockets in it belong to the user, who can therefore neither store data there nor plant a
 * link.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

#define SESSION_AGENTS_NAME "agent.sock"
#define SESSION_COUNTS_NAME "counts"

/* Bound, but not yet listening. */
struct session_sockets {
	int agents;
	/* Hands out the memory that holds the filters' counts. */
	int counts;
};

/* Makes one below `parent`, or with NULL in a temporary place. Returns its path, or NULL. */
char *session_folder_create(const char *parent, uid_t user, struct session_sockets *sockets,
			    GError **error);

void session_sockets_close(const struct session_sockets *sockets);

/* Marks it as in use until the descriptor is closed. -1 if another process has done so. */
int session_folder_lock(const char *folder);

/* Follows no link. */
void session_folder_remove(const char *folder);
