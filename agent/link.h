/*
 * The process's connection to its session worker. Safe from any thread. After any failure or
 * timeout the link stays down, and every call returns at once.
 */
#pragma once

#include <stdbool.h>

#include "agent.pb-c.h"
#include "proto/message.h"
#include "proto/support/macros.h"

#define AGENT_MESSAGE(KIND, field, value) \
	(&(Acu__AgentMessage)MESSAGE_WITH(ACU__AGENT_MESSAGE, KIND, field, value))

/* Connects if need be. The result lives as long as the process; NULL means "do not profile". */
const Acu__Welcome *link_greet(const char *runtime);

bool link_is_up(void);

/* Whether it leads to the service, with no acu. Known once link_greet() has been called. */
bool link_is_for_monitoring(void);

bool link_send(const Acu__AgentMessage *message);

/* Returns the reply for message_free(), or NULL. */
Acu__WorkerReply *link_call(const Acu__AgentMessage *message);

/* For calls that are answered by an ack. `lease_wanted` may be NULL. */
bool link_call_acknowledged(const Acu__AgentMessage *message, bool *lease_wanted);

/* The agent's only voice in a session, where the target's own output is not ours to write to. */
PRINTF_LIKE(1) void link_note(const char *format, ...);
