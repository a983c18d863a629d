/* The different callers that this process has had. They last as long as it does. Safe from any
 * thread. */
#pragma once

#include "agent.pb-c.h"
#include "agent/callers/description.h"

/* From half as many on, new callers should come without shapes, which may never repeat. */
#define CALLERS_MAX 131072

/* NULL for an empty description, or if there is no room. Its id counts from 1. */
const Acu__Caller *caller_table_intern(const struct description *description);

bool caller_table_has_room_for_shapes(void);

/* The worker of a new session knows none yet. */
void caller_table_begin_session(void);

/* Call it before a message names the id, which may be 0. It may wait for the link. */
void caller_table_announce(uint32_t id);
