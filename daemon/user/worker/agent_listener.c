#include "daemon/user/worker/agent_listener.h"

#include <errno.h>
#include <event2/listener.h>

#include "proto/fd_passing.h"
#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/support/failure.h"
#include "proto/support/layout.h"

void agent_listener_init(struct agent_listener *agent_listener, struct session *session,
			 const char *folder, struct session_sockets sockets)
{
	*agent_listener = (struct agent_listener){ .session = session,
						   .socket_path = session_folder_socket(folder),
						   .sockets = sockets };
}

void agent_listener_finish(struct agent_listener *agent_listener)
{
	agent_listener_close(agent_listener);
	g_clear_pointer(&agent_listener->counts_listener, evconnlistener_free);
	session_sockets_close(&agent_listener->sockets);
	g_free(agent_listener->socket_path);
}

static void on_agent(struct evconnlistener *listener, int fd, struct sockaddr *address, int length,
		     void *data)
{
	const struct agent_listener *agent_listener = data;
	(void)listener, (void)address, (void)length;

	agent_listener->admit(agent_listener->session, fd);
}

static void on_counts_wanted(struct evconnlistener *listener, int fd, struct sockaddr *address,
			     int length, void *data)
{
	const struct agent_listener *agent_listener = data;
	(void)listener, (void)address, (void)length;

	fd_passing_give(fd, agent_listener->session->filter_stats.counts_fd);
}

static struct evconnlistener *listen_on(struct agent_listener *agent_listener, int fd,
					evconnlistener_cb callback)
{
	return evconnlistener_new(agent_listener->session->loop, callback, agent_listener,
				  LEV_OPT_CLOSE_ON_EXEC, SOMAXCONN, fd);
}

bool agent_listener_open(struct agent_listener *agent_listener,
			 void (*admit)(struct session *session, int fd), GError **error)
{
	bool has_memory = agent_listener->session->filter_stats.memory != NULL;

	agent_listener->admit = admit;
	if (has_memory)
		agent_listener->counts_listener =
			listen_on(agent_listener, agent_listener->sockets.counts, on_counts_wanted);
	if (!has_memory || agent_listener->counts_listener)
		agent_listener->listener =
			listen_on(agent_listener, agent_listener->sockets.agents, on_agent);
	return agent_listener->listener || fail(error, "acud cannot listen on %s: %s.",
						agent_listener->socket_path, g_strerror(errno));
}

void agent_listener_close(struct agent_listener *agent_listener)
{
	g_clear_pointer(&agent_listener->listener, evconnlistener_free);
}

int agent_listener_grant(const struct agent_listener *agent_listener)
{
	const struct session *session = agent_listener->session;
	const struct platform *platform = &session->platform;
	g_autoptr(GPtrArray) environment = g_ptr_array_new();
	g_autofree char *agent = layout_find(LAYOUT_AGENT, NULL);
	Acu__Variable ranges = ACU__VARIABLE__INIT;
	Acu__Variable socket = ACU__VARIABLE__INIT;
	Acu__Variable trace = ACU__VARIABLE__INIT;
	Acu__SessionGrant granted = ACU__SESSION_GRANT__INIT;

	socket.name = AGENT_SOCKET_VARIABLE;
	socket.value = agent_listener->socket_path;
	g_ptr_array_add(environment, &socket);
	trace.name = TRACE_VARIABLE;
	trace.value = "1";
	if (session->request->settings->trace_kinds)
		g_ptr_array_add(environment, &trace);
	ranges.name = "NVTX_INJECTION64_PATH";
	ranges.value = agent;
	if (agent && session->request->settings->track_ranges)
		g_ptr_array_add(environment, &ranges);
	for (guint i = 0; i < platform->usable->len; i++)
		g_ptr_array_extend(
			environment,
			((struct usable_backend *)platform->usable->pdata[i])->setup.environment,
			NULL, NULL);
	granted.n_environment = environment->len;
	granted.environment = (Acu__Variable **)environment->pdata;
	granted.n_unusable = platform->absent->len;
	granted.unusable = (char **)platform->absent->pdata;
	return TELL_CLIENT(session, GRANT, grant, &granted);
}
