/* The service's sockets, and the folder beside the first that holds the session folders. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct listener {
	int fd;
	char *path;
	char *folder;
	/* By acud and not by systemd, so acud removes it too. */
	bool was_bound;
	/* For Prometheus, or -1. */
	int metrics_fd;
};

/*
 * Takes the sockets that systemd passed. Those that it did not are bound to `path`, and to
 * `metrics_address` unless that is NULL. Call listener_close() in any case.
 */
bool listener_open(struct listener *listener, const char *path, const char *metrics_address,
		   GError **error);
/* Leaves the sockets to the next acud. The folder stays. */
void listener_release(struct listener *listener);
void listener_close(struct listener *listener);
