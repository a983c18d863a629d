/* A monitored process outlives acud. It tells the next one again what it had told the last. */
#pragma once

#include <stdatomic.h>

#include "agent.pb-c.h"
#include "agent/base/private_thread.h"
#include "agent/base/vector.h"

/* Starts out zeroed. All but `is_called_off` is guarded by the link's lock. */
struct reconnection {
	/* Hellos and devices. A worker numbers the devices in this order. */
	VECTOR(Acu__AgentMessage *) introductions;
	char *path;
	atomic_bool is_called_off;
};

/* For each exchange with a worker. */
void reconnection_remember(struct reconnection *reconnection, const Acu__AgentMessage *message,
			   const Acu__WorkerReply *reply);

/*
 * Tries until an acud has taken the process back, and returns as handshake_with_service(). The
 * transport must be closed. Fails only if it is called off.
 */
int reconnection_run(struct reconnection *reconnection, struct private_thread *thread);

void reconnection_finish(struct reconnection *reconnection);
