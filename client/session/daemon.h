/* The acud that acu starts for itself. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Returns the socket that leads to the session's worker, or -1. */
int daemon_start(GPid *pid, GError **error);

/* Waits briefly for it to go, which it does once that socket is closed. */
void daemon_wait(GPid pid);
