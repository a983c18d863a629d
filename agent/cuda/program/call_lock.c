#include "agent/cuda/program/call_lock.h"

#include "agent/base/lock.h"
#include "proto/support/clock.h"

#define QUIET_WAIT_NS (10 * NS_PER_SECOND)
/* A call that outlasted one full wait is probably waiting for the launches that we hold up. */
#define REPEATED_QUIET_WAIT_NS (2 * NS_PER_MS)

void call_lock_take(struct call_lock *lock)
{
	lock_take(&lock->mutex, LOCK_CUDA_CALLS);
}

bool call_lock_try(struct call_lock *lock)
{
	return lock_try(&lock->mutex, LOCK_CUDA_CALLS);
}

void call_lock_release(struct call_lock *lock)
{
	lock_release(&lock->mutex, LOCK_CUDA_CALLS);
}

void call_lock_take_after_waiters(struct call_lock *lock)
{
	call_lock_take(lock);
	while (lock->waiters)
		pthread_cond_wait(&lock->changed, &lock->mutex);
}

void call_lock_mark(struct call_lock *lock)
{
	lock->begun_calls++;
}

void call_lock_unmark(struct call_lock *lock)
{
	/* A waiter counts itself before it looks, so one of us sees the other. */
	lock->ended_calls++;
	if (!lock->waiters)
		return;
	call_lock_take(lock);
	if (call_lock_is_quiet(lock))
		pthread_cond_broadcast(&lock->changed);
	call_lock_release(lock);
}

bool call_lock_is_quiet(const struct call_lock *lock)
{
	return lock->begun_calls == lock->ended_calls;
}

bool call_lock_wait_for_quiet(struct call_lock *lock, int64_t wait_ns)
{
	if (call_lock_is_quiet(lock))
		return true;

	struct timespec deadline = clock_timespec(clock_now_ns() + wait_ns);
	lock->waiters++;
	while (!call_lock_is_quiet(lock) &&
	       !pthread_cond_clockwait(&lock->changed, &lock->mutex, CLOCK_MONOTONIC, &deadline))
		continue;
	lock->waiters--;
	pthread_cond_broadcast(&lock->changed);
	return call_lock_is_quiet(lock);
}

void call_lock_wait_for_other_calls(struct call_lock *lock)
{
	lock->has_waited_in_vain = !call_lock_wait_for_quiet(
		lock, lock->has_waited_in_vain ? REPEATED_QUIET_WAIT_NS : QUIET_WAIT_NS);
}
