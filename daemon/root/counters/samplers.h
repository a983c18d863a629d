/* The supervisor's side of device-wide counters: one sampler process for each device in use. */
#pragma once

#include "daemon/root/watch/watch.h"

struct samplers *samplers_create(struct event_base *loop, struct watch *watch);
void samplers_destroy(struct samplers *samplers);

/* A non-zero result ends the session. */
int samplers_on_request(struct samplers *samplers, const struct caller *caller,
			const Acu__SamplingRequest *request);

/* Every lease that was held must end here too, also when its session dies. */
void samplers_on_lease(struct samplers *samplers, const struct caller *caller, uint64_t ticket,
		       const char *uuid, bool is_held);

/* After its leases have ended. The caller is not used again. */
void samplers_remove_session(struct samplers *samplers, const struct caller *caller);
