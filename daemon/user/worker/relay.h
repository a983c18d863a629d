/* Passes one agent's steps on the device route to the supervisor, and the samples back. */
#pragma once

#include "daemon/user/session/session.h"

struct relay {
	struct session *session;
	struct channel *agent;
	uint64_t ticket;
	/* The device of the step that is with the supervisor, or NULL. */
	const struct device *device;
	Acu__SamplingAction action;
	unsigned pass;
};

/* The answer is not for relay_answer(). */
int relay_inspect(const struct relay *relay, const char *uuid);

/* `device` is that of the agent's last lease, or NULL. Both return -EPROTO out of turn. */
int relay_step(struct relay *relay, const struct device *device, const Acu__SamplingStep *step);
/* `keeper` is why the counters would be busy, or NULL. */
int relay_answer(struct relay *relay, const Acu__SamplingAnswer *answer, char *keeper);
