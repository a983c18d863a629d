/*
 * How a monitored process gets a worker from the service. nanomsg is led only to that worker's own
 * socket: it would not tell who serves the service's, and would start a worker with each retry.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The longest that a thread of the program waits for an answer. */
#define SERVICE_WAIT_SECONDS 5
#define SERVICE_COMPLAINT_BYTES 512

/*
 * Connects the transport, on its thread. Returns a connection that keeps the worker alive, or -1
 * with a complaint that has its full stop.
 */
int service_connect(const char *path, int64_t deadline, char complaint[SERVICE_COMPLAINT_BYTES]);
