/* How the agents of a session find their worker and connect to it. */
#pragma once

#include "daemon/user/session/session.h"
#include "proto/support/session_folder.h"

struct agent_listener {
	struct session *session;
	char *socket_path;
	struct session_sockets sockets;
	void (*admit)(struct session *session, int fd);
	/* NULL while agents cannot connect. */
	struct evconnlistener *agents;
	struct evconnlistener *counts;
};

/* Takes over the sockets. */
void agent_listener_init(struct agent_listener *listener, struct session *session,
			 const char *folder, struct session_sockets sockets);
void agent_listener_finish(struct agent_listener *listener);

/* In between, `admit` takes over the connection of each agent. */
bool agent_listener_open(struct agent_listener *listener,
			 void (*admit)(struct session *session, int fd), GError **error);
void agent_listener_close(struct agent_listener *listener);

/* Tells the client the environment that leads a program here, or returns a negative errno. */
int agent_listener_grant(const struct agent_listener *listener);
