/* Checks an agent's trace batch, and passes it on with the session's numbers. */
#pragma once

#include "daemon/user/session/session.h"

/* False for what no agent sends. */
bool tracing_record(struct session *session, uint32_t process, const Acu__TraceBatch *batch);

/* Whether its columns match, and it names only sites and devices that exist. */
bool tracing_is_sound(const Acu__TraceBatch *batch, unsigned device_count);
