#include "daemon/user/worker/agent_listener.h"

#include <errno.h>
#include <event2/listener.h>

#include "proto/fd_passing.h"
#include "proto/protocol.h"
#include "proto/support/failure.h"
#include "proto/support/layout.h"

#define VARIABLE(name, value)                                                           \
	{                                                                               \
		PROTOBUF_C_MESSAGE_INIT(&acu__variable__descriptor), name, value, false \
	}

void agent_listener_init(struct agent_listener *listener, struct session *session,
			 const char *folder, struct session_sockets sockets)
{
	*listener = (struct agent_listener){ .session = session,
					     .socket_path = g_build_filename(
						     folder, SESSION_AGENTS_NAME, NULL),
					     .sockets = sockets };
	session->counts_path = g_build_filename(folder, SESSION_COUNTS_NAME, NULL);
}

void agent_listener_finish(struct agent_listener *listener)
{
	agent_listener_close(listener);
	g_clear_pointer(&listener->counts, evconnlistener_free);
	session_sockets_close(&listener->sockets);
	g_free(listener->socket_path);
	g_free(listener->session->counts_path);
}

static void on_agent(struct evconnlistener *source, int fd, struct sockaddr *address, int length,
		     void *data)
{
	const struct agent_listener *listener = data;
	(void)source, (void)address, (void)length;

	listener->admit(listener->session, fd);
}

static void on_counts_wanted(struct evconnlistener *source, int fd, struct sockaddr *address,
			     int length, void *data)
{
	const struct agent_listener *listener = data;
	(void)source, (void)address, (void)length;

	fd_passing_give(fd, listener->session->filter_stats.counts_fd);
}

static struct evconnlistener *listen_on(struct agent_listener *listener, int fd,
					evconnlistener_cb callback)
{
	return evconnlistener_new(listener->session->loop, callback, listener,
				  LEV_OPT_CLOSE_ON_EXEC, SOMAXCONN, fd);
}

bool agent_listener_open(struct agent_listener *listener,
			 void (*admit)(struct session *session, int fd), GError **error)
{
	bool has_memory = listener->session->filter_stats.memory != NULL;

	listener->admit = admit;
	if (has_memory)
		listener->counts = listen_on(listener, listener->sockets.counts, on_counts_wanted);
	if (!has_memory || listener->counts)
		listener->agents = listen_on(listener, listener->sockets.agents, on_agent);
	return listener->agents || fail(error, "acud cannot listen on %s: %s.",
					listener->socket_path, g_strerror(errno));
}

void agent_listener_close(struct agent_listener *listener)
{
	g_clear_pointer(&listener->agents, evconnlistener_free);
}

int agent_listener_grant(const struct agent_listener *listener)
{
	struct session *session = listener->session;
	struct platform *platform = &session->platform;
	g_autoptr(GPtrArray) environment = g_ptr_array_new();
	const char *chosen = session->request->agent_library;
	g_autofree char *agent = *chosen ? g_strdup(chosen) : layout_find(LAYOUT_AGENT, NULL);
	g_autoptr(GPtrArray) injection = platform_injection(platform, agent);
	const Acu__Settings *settings = session->request->settings;
	Acu__Variable socket = VARIABLE(AGENT_SOCKET_VARIABLE, listener->socket_path);
	Acu__Variable trace = VARIABLE(TRACE_VARIABLE, "1");
	Acu__Variable ranges = VARIABLE("NVTX_INJECTION64_PATH", agent);
	Acu__SessionGrant granted = ACU__SESSION_GRANT__INIT;
	Acu__DeviceCount listed = ACU__DEVICE_COUNT__INIT;

	g_ptr_array_add(environment, &socket);
	if (settings->trace_kinds)
		g_ptr_array_add(environment, &trace);
	if (agent && settings->track_ranges)
		g_ptr_array_add(environment, &ranges);
	g_ptr_array_extend(environment, injection, NULL, NULL);
	granted.agent_socket = listener->socket_path;
	granted.n_environment = environment->len;
	granted.environment = (Acu__Variable **)environment->pdata;
	if (session->request->wants_listed_devices &&
	    platform_count_listed(platform, &listed.count))
		granted.listed_devices = &listed;
	granted.n_unusable = platform->absent->len;
	granted.unusable = (char **)platform->absent->pdata;
	return TELL_CLIENT(session, GRANT, grant, &granted);
}
