/* The unprivileged process that runs one session. */
#pragma once

#include <stdbool.h>

/* Where the monitor leaves the worker's two connections, and the socket for its agents. */
#define WORKER_CLIENT_FD 3
#define WORKER_MONITOR_FD 4
#define WORKER_AGENTS_FD 5

/* Returns an exit status. With `becomes_caller` it first takes on its client's identity. */
int worker_run(const char *folder, bool becomes_caller);
