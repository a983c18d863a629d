/* Passes one agent's steps on the device route, and for series, to the supervisor and back. */
#pragma once

#include "daemon/user/passes/window.h"

struct relay {
	struct session *session;
	struct channel *agent;
	uint64_t ticket;
	const struct window *window;
	/* The device of the step that is with the supervisor, or NULL. */
	const struct device *device;
	Acu__SamplingAction action;
	unsigned pass;
	uint32_t place;
	bool is_kernel;
	bool has_only_idled;
};

/* The answer is not for relay_answer(). */
int relay_inspect(const struct relay *relay, const char *uuid);

/* `device` is that of the agent's last lease, or NULL. Both return -EPROTO out of turn. */
int relay_step(struct relay *relay, const struct device *device, const Acu__SamplingStep *step);
/* `keeper` is why the counters would be busy, or NULL. */
int relay_answer(struct relay *relay, const Acu__SamplingAnswer *answer, char *keeper);
