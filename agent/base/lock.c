#include "agent/base/lock.h"

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>

#ifndef NDEBUG
/* A bit for each lock that the thread holds. Unlike thread-local storage, a key needs no memory. */
static pthread_key_t held_key;
/* How often its holder has taken a recursive lock again. */
static unsigned retakes[LOCK_RANKS];

__attribute__((constructor)) static void create_key(void)
{
	pthread_key_create(&held_key, NULL);
}

static bool count_as_held(enum lock_rank rank)
{
	uintptr_t held = (uintptr_t)pthread_getspecific(held_key), bit = 1UL << rank;

	/* Taking a lock again never waits, whatever was taken since. */
	if (held & bit)
		return ++retakes[rank];
	pthread_setspecific(held_key, (void *)(held | bit));
	return held < bit;
}

static bool count_as_released(enum lock_rank rank)
{
	uintptr_t held = (uintptr_t)pthread_getspecific(held_key), bit = 1UL << rank;

	if (retakes[rank])
		retakes[rank]--;
	else
		pthread_setspecific(held_key, (void *)(held & ~bit));
	return held & bit;
}
#endif

void lock_take(pthread_mutex_t *mutex, enum lock_rank rank)
{
	(void)rank;
	assert(count_as_held(rank));
	pthread_mutex_lock(mutex);
}

bool lock_try(pthread_mutex_t *mutex, enum lock_rank rank)
{
	(void)rank;
	if (pthread_mutex_trylock(mutex))
		return false;
	assert(count_as_held(rank));
	return true;
}

void lock_release(pthread_mutex_t *mutex, enum lock_rank rank)
{
	(void)rank;
	assert(count_as_released(rank));
	pthread_mutex_unlock(mutex);
}
