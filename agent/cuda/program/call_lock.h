/*
 * The lock over the CUDA agent's state. A launch in a window holds it from entry to exit. A call
 * that may block only leaves a mark, and no window opens or is replayed past a mark.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct call_lock {
	/* Recursive, since the driver may report a context from inside a call that holds it. */
	pthread_mutex_t mutex;
	pthread_cond_t changed;
	/* Two counts, so that only the end of a call, which may not hold the lock, is atomic. */
	unsigned begun_calls;
	atomic_uint ended_calls;
	atomic_uint waiters;
	bool has_waited_in_vain;
};

#define CALL_LOCK_INITIALIZER                                                               \
	{                                                                                   \
		PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP, .changed = PTHREAD_COND_INITIALIZER \
	}

void call_lock_take(struct call_lock *lock);
bool call_lock_try(struct call_lock *lock);
void call_lock_release(struct call_lock *lock);

/* Like call_lock_take(), but lets the threads that wait for quiet go first. */
void call_lock_take_after_waiters(struct call_lock *lock);

/* With the lock or without. */
void call_lock_unmark(struct call_lock *lock);

/* These need the lock. It is quiet when no call is marked. */
void call_lock_mark(struct call_lock *lock);
bool call_lock_is_quiet(const struct call_lock *lock);

/* Both release the lock while they wait, so pointers into what it guards do not outlast them. */
bool call_lock_wait_for_quiet(struct call_lock *lock, int64_t wait_ns);
/* Waits long, unless the last such wait was in vain. */
void call_lock_wait_for_other_calls(struct call_lock *lock);
