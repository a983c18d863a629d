#include "agent/cuda/program/call_lock.h"

#include <pthread.h>
#include <stdatomic.h>

#include "proto/support/clock.h"

/* Recursive, since the driver may report a context from inside a call that holds the gate. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
/* Two counts, so that only the end of a call, which may not hold the lock, needs an atomic. */
static unsigned begun_calls;
static atomic_uint ended_calls;
static atomic_uint waiters;

void gate_lock(void)
{
	pthread_mutex_lock(&lock);
}

void gate_unlock(void)
{
	pthread_mutex_unlock(&lock);
}

void gate_lock_politely(void)
{
	gate_lock();
	while (waiters)
		pthread_cond_wait(&changed, &lock);
}

void gate_mark_call(void)
{
	begun_calls++;
}

void gate_unmark_call(void)
{
	/* A waiter counts itself before it looks, so one of us sees the other. */
	ended_calls++;
	if (!waiters)
		return;
	gate_lock();
	if (gate_is_quiet())
		pthread_cond_broadcast(&changed);
	gate_unlock();
}

bool gate_is_quiet(void)
{
	return begun_calls == ended_calls;
}

bool gate_has_waiters(void)
{
	return waiters > 0;
}

bool gate_wait_until_quiet(int64_t deadline_ns)
{
	struct timespec deadline = clock_timespec(deadline_ns);

	if (gate_is_quiet())
		return true;
	waiters++;
	while (!gate_is_quiet() &&
	       !pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &deadline))
		continue;
	waiters--;
	pthread_cond_broadcast(&changed);
	return gate_is_quiet();
}
