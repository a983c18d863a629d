/* The order of the agent's locks, which a build with the tests asserts. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* A thread that holds a lock takes only later ones, or a recursive one again. */
enum lock_rank {
	/* Held around a runtime's `begin` and `end`. */
	LOCK_SESSION,

	LOCK_CUDA_CALLS,
	LOCK_CUDA_RECORDS,
	LOCK_CUDA_WATCHDOG,

	LOCK_OPENCL_SESSION,
	LOCK_OPENCL_ISOLATION,
	LOCK_OPENCL_COLLECTION,
	LOCK_OPENCL_COMMANDS,
	LOCK_OPENCL_DEVICES,
	LOCK_OPENCL_HANDLES,
	LOCK_OPENCL_COMMAND_BUFFERS,

	/* Held while a runtime joins. */
	LOCK_FILTER,
	LOCK_TRACE,

	LOCK_RANGES,
	LOCK_TRACE_SWITCH,
	LOCK_FUNCTIONS,
	LOCK_TIMED_DELIVERY,
	LOCK_TIMED_LAUNCHES,
	LOCK_OUTBOX,
	LOCK_THREAD_READER,
	LOCK_NVTX_STRINGS,
	LOCK_NVTX_SCHEMAS,
	LOCK_CUDA_NODE_CALLERS,
	LOCK_CALLERS,
	LOCK_CALLER_ANNOUNCEMENT,
	LOCK_CUDA_MODULES,
	LOCK_CUDA_LAUNCHED_MODULES,

	/* Held from a request to its reply. */
	LOCK_LINK,
	LOCK_RANKS
};

void lock_take(pthread_mutex_t *mutex, enum lock_rank rank);
bool lock_try(pthread_mutex_t *mutex, enum lock_rank rank);
void lock_release(pthread_mutex_t *mutex, enum lock_rank rank);
