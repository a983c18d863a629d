/* The worker's side of one agent's connection. */
#pragma once

#include "daemon/user/session/session.h"
#include "supervisor.pb-c.h"

struct peer;

/* Takes over `fd`. The peer joins session->peers and leaves it when its process does. */
void peer_accept(struct session *session, int fd);

/* Reports what the process left unfinished. For session->peers to call. */
void peer_destroy(void *data);

/* The client has stored everything up to this peer's barrier. */
void peer_on_stored(struct peer *peer);

void peer_on_lease_event(struct peer *peer, Acu__LeaseEvent__State state);

/* Returns a negative errno for what no supervisor sends. */
int peer_on_samples(struct session *session, const Acu__SamplingAnswer *answer);
