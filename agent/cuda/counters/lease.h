/* acud's lease on a device's counters. A process holds at most one. */
#pragma once

#include "agent/link/link.h"

/* Returns why not, or NULL. `device` is the plan's number for it. */
static inline const char *lease_take(uint32_t device)
{
	return link_call_acknowledged(AGENT_MESSAGE(LEASE_DEVICE, lease_device, device), NULL)
		       ? NULL
		       : "another process kept the counters for too long";
}

static inline void lease_give_back(void)
{
	Acu__Empty empty = ACU__EMPTY__INIT;

	link_send(AGENT_MESSAGE(LEASE_RELEASE, lease_release, &empty));
}
