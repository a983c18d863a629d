/* The supervisor's view of one session: whose it is, and what it may do. */
#pragma once

#include <inttypes.h>

#include "daemon/root/log.h"
#include "proto/channel.h"
#include "proto/message.h"
#include "supervisor.pb-c.h"

struct caller {
	/* Never used twice. */
	uint64_t id;
	uid_t uid;
	/* Of acu, whose descendants are the session's processes. 0 if acud cannot see it. */
	pid_t pid;
	Acu__Rights rights;
	/* The UUIDs of the devices that its job may not open. NULL until the worker has said. */
	char **denied_devices;
	/* A constant, set with them. */
	const char *why_denied;
	struct channel *worker;
};

static inline bool caller_is_denied(const struct caller *caller, const char *uuid)
{
	return caller->denied_devices &&
	       g_strv_contains((const char *const *)caller->denied_devices, uuid);
}

#define CALLER_SEND(caller, ...)       \
	channel_send((caller)->worker, \
		     MESSAGE_OF(Acu__SupervisorMessage, ACU__SUPERVISOR_MESSAGE, __VA_ARGS__))

#define CALLER_ANSWER(caller, ...)            \
	CALLER_SEND(caller, SERVICE, service, \
		    &(Acu__ServiceAnswer)MESSAGE_WITH(ACU__SERVICE_ANSWER, __VA_ARGS__))

/* For each grant and refusal. */
#define caller_log(caller, format, ...)                                                         \
	log_line(LOG_INFO, "uid %u, session %" PRIu64 ": " format, (caller)->uid, (caller)->id, \
		 ##__VA_ARGS__)
