/* The supervisor's view of one session: whose it is, and what it may do. */
#pragma once

#include <sys/types.h>

#include "proto/channel.h"
#include "proto/message.h"
#include "proto/support/macros.h"
#include "supervisor.pb-c.h"

struct caller {
	/* Never used twice. */
	uint64_t id;
	uid_t uid;
	/* Of acu, whose descendants are the session's processes. 0 if acud cannot see it. */
	pid_t pid;
	Acu__Rights rights;
	struct channel *worker;
};

void caller_send(const struct caller *caller, const ProtobufCMessage *message);
#define CALLER_SEND(caller, ...) \
	caller_send(caller,      \
		    MESSAGE_OF(Acu__SupervisorMessage, ACU__SUPERVISOR_MESSAGE, __VA_ARGS__))

/* For each grant and refusal. The line names the uid and the session. */
PRINTF_LIKE(2) void caller_log(const struct caller *caller, const char *format, ...);
