/* Tells the worker of a window's launches, in batches that outlive the process. One caller at a
 * time. */
#pragma once

#include "agent/session/launch.h"

void window_launches_add(struct launch *launch);

/* Call it before any other message about the window. */
void window_launches_send(void);
