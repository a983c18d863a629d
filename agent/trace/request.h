/* One thread asks a background thread for its work now. Safe in signal handlers. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Starts out zeroed. */
struct requests {
	atomic_uint made;
	atomic_uint served;
};

/* Returns the request's number. */
unsigned request_make(struct requests *requests);
bool request_await(struct requests *requests, unsigned number, int64_t deadline_ns);

/* For the background thread. Waits until the deadline; true if requests up to `number` are open. */
bool request_take(struct requests *requests, int64_t deadline_ns, unsigned *number);
void request_finish(struct requests *requests, unsigned number);
