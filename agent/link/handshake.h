/*
 * Connects the transport, on its thread. A plain connection comes first, for what nanomsg cannot
 * tell: who serves a socket, why a connection is refused, and whether a silent worker is still
 * there. It carries at most one message in each direction.
 */
#pragma once

#include <stdint.h>

/* The longest that a thread of the program waits for the service. */
#define SERVICE_WAIT_SECONDS 5
#define HANDSHAKE_COMPLAINT_BYTES 512

/* Returns 0 or a negative errno. A worker that can be reached is told why it failed. */
int handshake_with_worker(const char *path);

/*
 * Asks the service for a worker that counts dispatches. nanomsg is led only to that worker's own
 * socket, as each of its retries would start another. Returns a connection that keeps the worker
 * alive, or -1 with a complaint that has its full stop.
 */
int handshake_with_service(const char *path, int64_t deadline,
			   char complaint[HANDSHAKE_COMPLAINT_BYTES]);
