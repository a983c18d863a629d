/* The worker's side of one agent's connection. */
#pragma once

#include "daemon/user/session/session.h"

/* Takes over `fd`. The peer joins session->peers and leaves it when its process does. */
void peer_accept(struct session *session, int fd);

/* Reports what the process left unfinished. For session->peers to call. */
void peer_destroy(void *data);

/* The client has stored everything up to the barrier of the peer with this token. */
void peer_on_stored(struct session *session, size_t token);

/* Lets all agents go on that wait for the client to store something. */
void peer_skip_barriers(struct session *session);

void peer_on_lease_event(struct session *session, const Acu__LeaseEvent *event);
