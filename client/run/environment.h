/* The variables that load the agent into a program. */
#pragma once

#include "session.pb-c.h"

/* Like g_environ_setenv(). Keeps the user's items of a list, and warns of a value it replaces. */
char **environment_export(char **environment, const Acu__Variable *variable);
