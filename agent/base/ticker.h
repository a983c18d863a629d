/* A background thread that works at intervals, and at once when another thread asks for it. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "proto/support/clock.h"

#define TICK_NS (50 * NS_PER_MS)

/* Starts out zeroed. */
struct ticker {
	bool (*tick)(bool is_asked);
	int64_t interval_ns;
	pthread_t thread;
	/* 0 while there is no thread to join. */
	pid_t process;
	atomic_bool must_stop;
	atomic_uint asked;
	atomic_uint served;
};

/* Calls `tick` until it returns false or the ticker is stopped. The thread takes no signals. */
void ticker_start(struct ticker *ticker, int64_t interval_ns, bool (*tick)(bool is_asked));

/* Waits for the thread's end, if it was started. The ticker may then be started again. */
void ticker_stop(struct ticker *ticker);

/* Asks for a tick now, and returns a number to wait for. These two are safe in signal handlers. */
unsigned ticker_ask(struct ticker *ticker);
bool ticker_await(struct ticker *ticker, unsigned number, int64_t deadline_ns);
