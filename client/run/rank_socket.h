/*
 * The socket on which an acu hands its session to the ranks of its host. It is abstract, so it
 * leaves nothing behind, and whoever binds it first is that acu. Each end checks the other's user.
 */
#pragma once

#include <event2/event.h>
#include <glib.h>
#include <stdbool.h>

#include "session.pb-c.h"

/* The ranks of a host that share an acu. */
struct rank_group {
	/* Slurm ends a step's processes together. */
	const char *step;
	/* A hash of those that they may not open, as a session gets only its own acu's devices. */
	uint64_t devices;
};

/* `group` is NULL for the acu that made the plan. Returns the socket, or -1 if it is taken. */
int rank_socket_listen(const Acu__HostPlan *plan, const struct rank_group *group);

/* Returns the grant for message_free(), or NULL. */
Acu__SessionGrant *rank_socket_ask(const Acu__HostPlan *plan, const struct rank_group *group,
				   const Acu__RankEvent *event);

/*
 * Waits for each acu of the step that has no rank left. Slurm's epilog runs outside the task's
 * control groups, so it cannot know which was the task's.
 */
void rank_socket_tell_of_end(const Acu__HostPlan *plan, const char *step,
			     const Acu__RankEvent *event);

struct rank_server {
	const Acu__SessionGrant *grant;
	/* It gets a copy of each Acu__Process that has asked. */
	GPtrArray *ranks;

	struct event *listener;
	/* Of pid_t: the ranks that may still run. */
	GArray *running;
	/* While a launcher is yet to tell of a rank's end, and once it has told of the last. */
	bool expects_end;
	bool has_heard_last_end;
};

/* Set the first two fields. Takes over `fd`, and answers whenever the loop runs. */
void rank_server_start(struct rank_server *server, struct event_base *loop, int fd);
/* Also for one that was never started. */
void rank_server_stop(struct rank_server *server);

/* For ranks that are not acu's descendants. Also for one that was never started. */
void rank_server_kill(struct rank_server *server);

/* Runs the loop until the ranks have ended. Returns the signal that came first, or 0. */
int rank_server_wait(struct rank_server *server, int signal_fd);
