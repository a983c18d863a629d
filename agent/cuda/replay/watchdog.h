/* Notices when measured work hangs, as it may be waiting for the call that we hold up. */
#pragma once

#include <pthread.h>

#include "agent/session/launch.h"

struct watched_work {
	uint32_t function;
	Acu__Unit unit;
	/* A node of a graph, replayed without the others. */
	bool is_node;
	/* The program's own run, which is never ended. */
	bool is_own;
	/* Of that, an open range in which the program makes no call. */
	bool is_idle;
};

struct watchdog {
	pthread_mutex_t lock;
	unsigned limit_seconds;
	bool is_armed;
	struct watched_work work;
	/* Ticks stand still while the process is stopped, as the clock does not. */
	int64_t ticks;
	/* So many real ticks make one. */
	unsigned slowdown;
	unsigned real_ticks;
};

void watchdog_init(struct watchdog *watchdog, unsigned limit_seconds);

/* `expected_ns` is how long the work is known to take, or zero. */
void watchdog_arm(struct watchdog *watchdog, struct watched_work work, int64_t expected_ns);
void watchdog_disarm(struct watchdog *watchdog);

/* Waits this many times as long, until the next call. */
void watchdog_expect_slowdown(struct watchdog *watchdog, unsigned factor);

/* Every TICK_NS, on a thread that never takes the call lock. */
void watchdog_tick(struct watchdog *watchdog);
