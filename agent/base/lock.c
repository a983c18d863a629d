#include "agent/base/lock.h"

#include <assert.h>
#include <stdbool.h>

#ifndef NDEBUG
static _Thread_local unsigned char held[LOCK_RANKS];

static bool count_as_held(enum lock_rank rank)
{
	/* Taking a recursive lock again never waits, whatever was taken since. */
	if (held[rank]++)
		return true;
	for (unsigned later = rank + 1; later < LOCK_RANKS; later++)
		if (held[later])
			return false;
	return true;
}

static bool count_as_released(enum lock_rank rank)
{
	return held[rank]--;
}
#endif

void lock_take(pthread_mutex_t *mutex, enum lock_rank rank)
{
	(void)rank;
	assert(count_as_held(rank));
	pthread_mutex_lock(mutex);
}

void lock_release(pthread_mutex_t *mutex, enum lock_rank rank)
{
	(void)rank;
	assert(count_as_released(rank));
	pthread_mutex_unlock(mutex);
}
