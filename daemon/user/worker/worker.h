/* The unprivileged process that runs one session. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

#include "proto/support/session_folder.h"
#include "proto/support/spawn.h"

/* Where the supervisor leaves the worker's two connections, and the sockets for its agents. */
#define WORKER_SUPERVISOR_FD PARENT_FD
#define WORKER_CLIENT_FD (PARENT_FD + 1)
#define WORKER_AGENTS_FD (PARENT_FD + 2)
#define WORKER_COUNTS_FD (PARENT_FD + 3)

struct worker_sockets {
	int client;
	int supervisor;
	struct session_sockets session;
};

/* Takes over the sockets. Breaks the loop when the session is over. */
struct worker *worker_create(struct event_base *loop, const char *folder,
			     struct worker_sockets sockets);
void worker_destroy(struct worker *worker);

/* Returns an exit status. With `becomes_caller` it first takes on its client's identity. */
int worker_run(const char *folder, bool becomes_caller);
