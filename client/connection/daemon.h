/* Finds the service, or else starts an acud for this acu alone. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* In place of the pid of an embedded acud. */
#define DAEMON_IS_SERVICE (-1)

/* Returns the socket that leads to the session's worker, or -1. */
int daemon_connect(GPid *pid, int wait_seconds, GError **error);

/* Starts `acud MODE FD` as a child. Returns the other end of that socket, or -1. */
int daemon_spawn(const char *mode, GPid *pid, GError **error);

/* Waits briefly for an embedded acud to go, which it does once that socket is closed. */
void daemon_wait(GPid pid);
