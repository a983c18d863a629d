#include "agent/opencl/handles.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

#include "agent/base/lock.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void *handles_find(const struct number_map *table, void *handle)
{
	lock_take(&lock, LOCK_OPENCL_HANDLES);
	void *entry = number_map_find(table, (uintptr_t)handle);
	lock_release(&lock, LOCK_OPENCL_HANDLES);
	return entry;
}

void *handles_add(struct number_map *table, void *handle, size_t entry_bytes)
{
	lock_take(&lock, LOCK_OPENCL_HANDLES);
	void *entry = number_map_find(table, (uintptr_t)handle);
	if (!entry && (entry = calloc(1, entry_bytes)) &&
	    !number_map_put(table, (uintptr_t)handle, entry)) {
		free(entry);
		entry = NULL;
	}
	lock_release(&lock, LOCK_OPENCL_HANDLES);
	return entry;
}
