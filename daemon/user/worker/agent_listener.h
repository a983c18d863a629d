/* How the agents of a session find their worker and connect to it. */
#pragma once

#include "daemon/base/session_folder.h"
#include "daemon/user/session/session.h"

struct entrance {
	struct session *session;
	char *socket_path;
	struct session_sockets sockets;
	void (*admit)(struct session *session, int fd);
	/* NULL while agents cannot connect. */
	struct evconnlistener *listener;
	struct evconnlistener *counts_listener;
};

/* Takes over the sockets. */
void entrance_init(struct entrance *entrance, struct session *session, const char *folder,
		   struct session_sockets sockets);
void entrance_finish(struct entrance *entrance);

/* In between, `admit` takes over the connection of each agent. */
bool entrance_open(struct entrance *entrance, void (*admit)(struct session *session, int fd),
		   GError **error);
void entrance_close(struct entrance *entrance);

/* Tells the client the environment that leads a program here. Returns a negative errno if it
 * cannot. */
int entrance_grant(const struct entrance *entrance);
