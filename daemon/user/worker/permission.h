/* Which of a client's messages the worker acts on. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "session.pb-c.h"

/* Anyone who speaks our protocol may ask how things stand. All else takes the right to profile. */
bool permission_check(const Acu__Rights *rights, const Acu__ClientMessage *message, GError **error);
