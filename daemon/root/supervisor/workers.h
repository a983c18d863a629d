/* The supervisor's workers, from their start to their reaping, and the limits on them. */
#pragma once

#include "daemon/root/supervisor/requests.h"

struct workers {
	struct event_base *loop;
	struct requests *requests;
	/* Where session folders go. NULL if acud is embedded, and workers keep its rights. */
	const char *folder;

	/* Of the sessions whose workers have not been reaped. */
	GQueue children;
	/* Connections that wait for a worker, as too many have not yet said what they are for. */
	GQueue backlog;
	struct event *backlog_turn;
	/* Runs while there are children. */
	struct event *check;
	unsigned check_count;
	uint64_t last_id;
};

void workers_init(struct workers *workers, struct event_base *loop, struct requests *requests,
		  const char *folder);
void workers_finish(struct workers *workers);

/* Takes over `client_fd`, and never reads from it. A caller who is turned away is told why. */
void workers_add(struct workers *workers, int client_fd);

/* Reaps the workers that have ended, and no other child. */
void workers_reap(struct workers *workers);

/* Ends every session, but for monitored processes. The workers are gone within a few seconds. */
void workers_dismiss_sessions(struct workers *workers, const char *why);

/*
 * Asks the monitored processes to go. True once they have, and all that remains are sessions.
 * With `is_last_call` it makes that so.
 */
bool workers_hand_over(struct workers *workers, bool is_last_call);

/* Sends a refusal in place of a worker, without waiting or reading, and closes the socket. */
void workers_refuse(int client_fd, const char *why);
