#include "agent/cuda/program/launched_modules.h"

#include "agent/base/lock.h"
#include "agent/cuda/program/cubin.h"

/* A value in a map is never 0, so the traits lie above this bit. */
#define PRESENT 1

static bool add_kernel(struct number_map *traits, const struct cubin_kernel *kernel)
{
	uintptr_t known = (uintptr_t)number_map_find(traits, kernel->name_hash);

	return number_map_put(traits, kernel->name_hash,
			      (void *)(known | kernel->traits << 1 | PRESENT));
}

static bool add_kernels(struct number_map *traits, const CUpti_ModuleResourceData *module)
{
	struct cubin cubin;
	bool are_added = true;

	if (cubin_parse(&cubin, module->pCubin, module->cubinSize))
		for (size_t i = 0; are_added && i < cubin.kernels.count; i++)
			are_added = add_kernel(traits, &cubin.kernels.items[i]);
	cubin_finish(&cubin);
	return are_added;
}

void launched_modules_add(struct launched_modules *modules, const CUpti_ModuleResourceData *module)
{
	lock_take(&modules->lock, LOCK_CUDA_LAUNCHED_MODULES);
	if (!number_map_find(&modules->ids, module->moduleId) &&
	    add_kernels(&modules->traits, module))
		number_map_put(&modules->ids, module->moduleId, (void *)PRESENT);
	lock_release(&modules->lock, LOCK_CUDA_LAUNCHED_MODULES);
}

bool launched_modules_find(struct launched_modules *modules, size_t name_hash, unsigned *traits)
{
	lock_take(&modules->lock, LOCK_CUDA_LAUNCHED_MODULES);
	uintptr_t known = (uintptr_t)number_map_find(&modules->traits, name_hash);
	lock_release(&modules->lock, LOCK_CUDA_LAUNCHED_MODULES);

	*traits |= known >> 1;
	return known;
}
