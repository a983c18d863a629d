/* The process that starts session workers and decides who holds each device. */
#pragma once

/* Serves the client on `client_fd` and returns an exit status. Never reads from the client. */
int monitor_run(int client_fd);
