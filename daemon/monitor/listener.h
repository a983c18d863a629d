/* The service's socket, and the folder beside it that holds the session folders. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct listener {
	int fd;
	char *path;
	char *folder;
	/* By acud and not by systemd, so acud removes it too. */
	bool was_bound;
};

/* Takes the socket that systemd passed, or else binds `path`. Call listener_close() in any case. */
bool listener_open(struct listener *listener, const char *path, GError **error);
void listener_close(struct listener *listener);
