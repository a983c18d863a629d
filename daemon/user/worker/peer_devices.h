/* An agent's devices, and their plans. */
#pragma once

#include "daemon/user/worker/peer_state.h"

int peer_on_plan_request(struct peer *peer, const Acu__PlanRequest *request);

int peer_on_device(struct peer *peer, const Acu__DeviceReport *report);

/* Returns a negative errno for what no supervisor sends. */
int peer_on_samples(struct session *session, const Acu__SamplingAnswer *answer);
