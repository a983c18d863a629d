/*
 * Ctrl-Z stops the program with its counters, and the driver leaves them there. So before acu stops
 * too, the processes that have counters run on until they have given them back. Launchers do not
 * always let acu know, so the worker also looks for the processes that they stop.
 */
#pragma once

#include "daemon/user/session/session.h"

struct suspension {
	struct session *session;
	struct event *check;
	int64_t deadline_ns;
	struct event *watch;
	int64_t last_tick_ns;
	/* The process whose stop showed that a launcher is suspending the job, or 0. */
	pid_t stopped_pid;
};

void suspension_init(struct suspension *suspension, struct session *session);
void suspension_finish(struct suspension *suspension);

/* Once a session has its request. */
void suspension_start_watch(struct suspension *suspension);

/* For the client's `suspend`. */
void suspension_set(struct suspension *suspension, bool is_suspended);
