/* The supervisor's workers, from their start to their reaping, and the limits on them. */
#pragma once

#include "daemon/root/supervisor/requests.h"

struct workers {
	struct event_base *loop;
	struct requests *requests;
	const struct config *config;
	/* Where session folders go. NULL if acud is embedded, and workers keep its rights. */
	const char *folder;

	/* Of the sessions whose workers have not been reaped. */
	GQueue children;
	uint64_t last_id;
};

/* Takes over `client_fd`, and never reads from it. A caller who is turned away is told why. */
void workers_add(struct workers *workers, int client_fd);

/* Reaps the workers that have ended, and no other child. */
void workers_reap(struct workers *workers);

/* Ends every session. The workers are gone within a few seconds. */
void workers_dismiss_all(struct workers *workers, const char *why);

/* Sends a refusal in place of a worker, without waiting or reading, and closes the socket. */
void workers_refuse(int client_fd, const char *why);
