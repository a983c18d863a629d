/*
 * A session whose client is a monitored process's own agent. Its kernels are summed and go to the
 * supervisor; nothing is kept from one batch to the next.
 */
#pragma once

#include "daemon/user/session/session.h"

struct dispatch_counts;

/* Fails if the machine has nothing to count on. */
struct dispatch_counts *dispatch_counts_create(struct session *session, GError **error);
void dispatch_counts_destroy(struct dispatch_counts *counts);

/* Takes over a connection of the agent, in place of one on which it has not spoken. */
void dispatch_counts_accept(struct session *session, int fd);

/* An agent of protocol 2 stays on the client's connection. */
void dispatch_counts_take_client(struct dispatch_counts *counts);

/* Ends the session between two batches, so that the agent knows which to send to the next acud. */
void dispatch_counts_leave(struct dispatch_counts *counts);

/* For the supervisor's `counted`. Returns -EPROTO out of turn. */
int dispatch_counts_on_counted(struct dispatch_counts *counts);
