#include "daemon/user/worker/agent_listener.h"

#include <errno.h>
#include <event2/listener.h>

#include "proto/fd_passing.h"
#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/support/failure.h"
#include "proto/support/layout.h"

void entrance_init(struct entrance *entrance, struct session *session, const char *folder,
		   struct session_sockets sockets)
{
	*entrance = (struct entrance){ .session = session,
				       .socket_path = session_folder_socket(folder),
				       .sockets = sockets };
}

void entrance_finish(struct entrance *entrance)
{
	entrance_close(entrance);
	g_clear_pointer(&entrance->counts_listener, evconnlistener_free);
	session_sockets_close(&entrance->sockets);
	g_free(entrance->socket_path);
}

static void on_agent(struct evconnlistener *listener, int fd, struct sockaddr *address, int length,
		     void *data)
{
	const struct entrance *entrance = data;
	(void)listener, (void)address, (void)length;

	entrance->admit(entrance->session, fd);
}

static void on_counts_wanted(struct evconnlistener *listener, int fd, struct sockaddr *address,
			     int length, void *data)
{
	const struct entrance *entrance = data;
	(void)listener, (void)address, (void)length;

	handout_give(fd, entrance->session->sightings.counts_fd);
}

static struct evconnlistener *listen_on(struct entrance *entrance, int fd,
					evconnlistener_cb callback)
{
	return evconnlistener_new(entrance->session->loop, callback, entrance,
				  LEV_OPT_CLOSE_ON_EXEC, SOMAXCONN, fd);
}

bool entrance_open(struct entrance *entrance, void (*admit)(struct session *session, int fd),
		   GError **error)
{
	bool has_memory = entrance->session->sightings.memory != NULL;

	entrance->admit = admit;
	if (has_memory)
		entrance->counts_listener =
			listen_on(entrance, entrance->sockets.counts, on_counts_wanted);
	if (!has_memory || entrance->counts_listener)
		entrance->listener = listen_on(entrance, entrance->sockets.agents, on_agent);
	return entrance->listener || fail(error, "acud cannot listen on %s: %s.",
					  entrance->socket_path, g_strerror(errno));
}

void entrance_close(struct entrance *entrance)
{
	g_clear_pointer(&entrance->listener, evconnlistener_free);
}

int entrance_grant(const struct entrance *entrance)
{
	const struct session *session = entrance->session;
	const struct platform *platform = &session->platform;
	g_autoptr(GPtrArray) environment = g_ptr_array_new();
	g_autofree char *agent = layout_find(LAYOUT_AGENT, NULL);
	Acu__Variable ranges = ACU__VARIABLE__INIT;
	Acu__Variable socket = ACU__VARIABLE__INIT;
	Acu__Variable trace = ACU__VARIABLE__INIT;
	Acu__SessionGrant granted = ACU__SESSION_GRANT__INIT;

	socket.name = AGENT_SOCKET_VARIABLE;
	socket.value = entrance->socket_path;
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
	return session_tell_client(session, (Acu__SessionMessage)MESSAGE_WITH(
						    ACU__SESSION_MESSAGE, GRANT, grant, &granted));
}
