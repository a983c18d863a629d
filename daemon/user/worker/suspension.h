/*
 * Ctrl-Z stops the program with its counters, and the driver leaves them there. So before acu stops
 * too, the processes that have counters run on until they have given them back.
 */
#pragma once

#include "daemon/user/session/session.h"

struct suspension {
	struct session *session;
	struct event *check;
	int64_t deadline_ns;
};

void suspension_init(struct suspension *suspension, struct session *session);
void suspension_finish(struct suspension *suspension);

/* For the client's `suspend`. */
void suspension_set(struct suspension *suspension, bool is_suspended);
