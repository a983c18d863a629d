/* What an agent sends and asks while it replays a window. */
#pragma once

#include "daemon/user/passes/window.h"

/* Returns a negative errno for any other message, and for what no agent sends. */
int window_messages_take(struct window *window, struct channel *agent,
			 const Acu__AgentMessage *message);
