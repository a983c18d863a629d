/* The GPU binaries that the driver has loaded. It has a lock of its own. */
#pragma once

#include <pthread.h>

#include "agent/cuda/driver/api.h"
#include "agent/cuda/program/cubin.h"

struct module {
	uint32_t id;
	struct cubin cubin;
	const void *bytes;
	size_t size;
	/* To the present session. */
	bool is_handed_over;
	/* What the taker named it then, or 0. */
	uint32_t checksum;
};

struct modules {
	/* The driver announces a load under its own lock, so this is never held across a call. */
	pthread_mutex_t lock;
	VECTOR(struct module) loaded;
};

/* An argz vector, which the caller frees. */
struct module_globals {
	char *names;
	size_t bytes;
};

void modules_on_load(struct modules *modules, const CUpti_ModuleResourceData *loaded);
void modules_on_unload(struct modules *modules, const CUpti_ModuleResourceData *unloaded);

/*
 * CUPTI does not say which binary a function came from, so every one that has a kernel of this name
 * counts. Returns their traits, and their globals unless that is NULL. False if no binary has the
 * name, or without memory.
 */
bool modules_inspect(struct modules *modules, const char *kernel_name, unsigned *traits,
		     struct module_globals *globals);

/* Leaves `shape` alone unless a kernel of this name has one. */
void modules_find_shape(struct modules *modules, const char *kernel_name,
			struct cubin_shape *shape);

/*
 * Shows each binary that has a kernel of this name, unless it has been shown before. `take` returns
 * its checksum, or 0. So does this, if there is exactly one such binary.
 */
uint32_t modules_hand_over(struct modules *modules, const char *kernel_name,
			   uint32_t (*take)(void *data, const void *bytes, size_t size),
			   void *data);

/* For the next session, which has been shown none. */
void modules_reset_hand_over(struct modules *modules);
