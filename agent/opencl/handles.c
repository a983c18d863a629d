#include "agent/opencl/handles.h"

#include <pthread.h>
#include <search.h>
#include <stdint.h>
#include <stdlib.h>

#include "agent/base/lock.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static int compare(const void *left, const void *right)
{
	uintptr_t a = (uintptr_t)(*(void *const *)left), b = (uintptr_t)(*(void *const *)right);

	return (a > b) - (a < b);
}

void *handles_find(void **table, void *handle)
{
	lock_take(&lock, LOCK_OPENCL_HANDLES);
	void **node = tfind(&handle, table, compare);
	void *entry = node ? *node : NULL;
	lock_release(&lock, LOCK_OPENCL_HANDLES);
	return entry;
}

void *handles_add(void **table, void *handle, size_t entry_bytes)
{
	void **fresh = calloc(1, entry_bytes);

	if (!fresh)
		return NULL;
	*fresh = handle;
	lock_take(&lock, LOCK_OPENCL_HANDLES);
	void **node = tsearch(fresh, table, compare);
	void *entry = node ? *node : NULL;
	lock_release(&lock, LOCK_OPENCL_HANDLES);
	if (entry != fresh)
		free(fresh);
	return entry;
}
