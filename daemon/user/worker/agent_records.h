/* Checks an agent's trace batches and callers, and passes them on with the session's numbers. */
#pragma once

#include "daemon/user/passes/intake.h"

/* False for what no agent sends. */
bool agent_records_add_trace(struct session *session, uint32_t process,
			     const Acu__TraceBatch *batch);

/* Whether its columns match, and it names only sites and devices that exist. */
bool agent_records_is_sound(const Acu__TraceBatch *batch, unsigned device_count);

void agent_records_add_caller(const struct intake *intake, const Acu__Caller *given);
