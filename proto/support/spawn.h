/* Starts acud in one of its roles, as a child of acu or of the supervisor. */
#pragma once

#include <glib.h>

/* In the child, the socket to its parent. The descriptors that it was given follow. */
#define PARENT_FD 3

struct spawn {
	/* The role's option, and its argument. */
	const char *option;
	const char *value;
	/* NULL for the running program. */
	const char *program;
	/* For argv[0]; NULL for the usual one. */
	const char *name;
	/* Runs between fork and exec; may be NULL. */
	GSpawnChildSetupFunc prepare;
	const int *fds;
	size_t fd_count;
};

/* Returns the parent's end of the socket, or -1. The caller reaps the child. */
int spawn_acud(struct spawn spawn, GPid *pid, GError **error);
