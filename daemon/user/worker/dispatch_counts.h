/*
 * A session whose client is a monitored process's own agent. Its kernels are summed and go to the
 * monitor; nothing is kept from one batch to the next.
 */
#pragma once

#include "daemon/user/session/session.h"

struct counting;

/* Fails if the session may not count, or the machine has nothing to count on. */
struct counting *counting_create(struct session *session, const Acu__CountingRequest *request,
				 GError **error);
void counting_destroy(struct counting *counting);

/* Takes over a connection of the agent, in place of one on which it has not spoken. */
void counting_accept(struct session *session, int fd);

/* For the monitor's `counted`. Returns -EPROTO out of turn. */
int counting_on_counted(struct counting *counting);
