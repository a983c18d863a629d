/* The unprivileged process that runs one session. */
#pragma once

/* Where the monitor leaves the worker's two connections. */
#define WORKER_CLIENT_FD 3
#define WORKER_MONITOR_FD 4

/* Listens for agents in `folder`. Returns an exit status. */
int worker_run(const char *folder);
