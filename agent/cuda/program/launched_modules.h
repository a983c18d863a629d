/*
 * The GPU binaries that launches have come from. That is the only way to read one that was loaded
 * unseen: CUPTI shows it within each launch call, but only at times within a graph's.
 */
#pragma once

#include <pthread.h>

#include "agent/base/number_map.h"
#include "agent/cuda/driver/api.h"

struct launched_modules {
	/* Never held around a driver call, as a launch may take it under the driver's locks. */
	pthread_mutex_t lock;
	struct number_map ids;
	/* By the hash of a kernel's name. */
	struct number_map traits;
};

void launched_modules_add(struct launched_modules *modules, const CUpti_ModuleResourceData *module);

/* Adds the traits of every kernel of this name to `traits`. False if there is none. */
bool launched_modules_find(struct launched_modules *modules, size_t name_hash, unsigned *traits);
