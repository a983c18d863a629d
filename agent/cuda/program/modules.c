#include "agent/cuda/program/modules.h"

#include <argz.h>

#include "agent/base/lock.h"

void modules_on_load(struct modules *modules, const CUpti_ModuleResourceData *loaded)
{
	struct module module = { .id = loaded->moduleId,
				 .bytes = loaded->pCubin,
				 .size = loaded->cubinSize };

	if (!cubin_parse(&module.cubin, loaded->pCubin, loaded->cubinSize))
		return;
	lock_take(&modules->lock, LOCK_CUDA_MODULES);
	if (!vector_push(&modules->loaded, module))
		cubin_finish(&module.cubin);
	lock_release(&modules->lock, LOCK_CUDA_MODULES);
}

void modules_on_unload(struct modules *modules, const CUpti_ModuleResourceData *unloaded)
{
	lock_take(&modules->lock, LOCK_CUDA_MODULES);
	for (size_t i = 0; i < modules->loaded.count; i++) {
		if (modules->loaded.items[i].id == unloaded->moduleId) {
			cubin_finish(&modules->loaded.items[i].cubin);
			modules->loaded.items[i] = modules->loaded.items[--modules->loaded.count];
			break;
		}
	}
	lock_release(&modules->lock, LOCK_CUDA_MODULES);
}

static bool has_kernel(const struct cubin *cubin, size_t name_hash, unsigned *traits)
{
	bool found = false;

	for (size_t i = 0; i < cubin->kernels.count; i++) {
		if (cubin->kernels.items[i].name_hash == name_hash) {
			*traits |= cubin->kernels.items[i].traits;
			found = true;
		}
	}
	return found;
}

static bool list_globals(const struct cubin *cubin, struct module_globals *globals)
{
	for (size_t i = 0; i < cubin->globals.count; i++)
		if (argz_add(&globals->names, &globals->bytes, cubin->globals.items[i]))
			return false;
	return true;
}

bool modules_inspect(struct modules *modules, const char *kernel_name, unsigned *traits,
		     struct module_globals *globals)
{
	size_t name_hash = cubin_hash_name(kernel_name);
	bool found = false, is_listed = true;

	*traits = 0;
	lock_take(&modules->lock, LOCK_CUDA_MODULES);
	for (size_t i = 0; is_listed && i < modules->loaded.count; i++) {
		const struct cubin *cubin = &modules->loaded.items[i].cubin;

		if (!has_kernel(cubin, name_hash, traits))
			continue;
		found = true;
		is_listed = !globals || list_globals(cubin, globals);
	}
	lock_release(&modules->lock, LOCK_CUDA_MODULES);
	return found && is_listed;
}

void modules_find_shape(struct modules *modules, const char *kernel_name, struct cubin_shape *shape)
{
	size_t name_hash = cubin_hash_name(kernel_name);

	lock_take(&modules->lock, LOCK_CUDA_MODULES);
	for (size_t i = 0; i < modules->loaded.count; i++) {
		const struct cubin *cubin = &modules->loaded.items[i].cubin;

		for (size_t j = 0; j < cubin->shapes.count; j++)
			if (cubin->shapes.items[j].name_hash == name_hash)
				*shape = cubin->shapes.items[j];
	}
	lock_release(&modules->lock, LOCK_CUDA_MODULES);
}

/* Needs the lock. Returns one that has the kernel and has not been handed over, or NULL. */
static struct module *find_new(struct modules *modules, size_t name_hash)
{
	unsigned traits = 0;

	for (size_t i = 0; i < modules->loaded.count; i++) {
		struct module *module = &modules->loaded.items[i];

		if (!module->is_handed_over && has_kernel(&module->cubin, name_hash, &traits))
			return module;
	}
	return NULL;
}

/* Needs the lock. The binary may have been unloaded. */
static void set_checksum(struct modules *modules, uint32_t id, uint32_t checksum)
{
	for (size_t i = 0; i < modules->loaded.count; i++)
		if (modules->loaded.items[i].id == id)
			modules->loaded.items[i].checksum = checksum;
}

uint32_t modules_hand_over(struct modules *modules, const char *kernel_name,
			   uint32_t (*take)(void *data, const void *bytes, size_t size), void *data)
{
	size_t name_hash = cubin_hash_name(kernel_name);
	unsigned traits = 0, count = 0;
	uint32_t checksum = 0;

	lock_take(&modules->lock, LOCK_CUDA_MODULES);
	for (struct module *found; (found = find_new(modules, name_hash));) {
		const struct module module = *found;

		found->is_handed_over = true;
		lock_release(&modules->lock, LOCK_CUDA_MODULES);
		checksum = take(data, module.bytes, module.size);
		lock_take(&modules->lock, LOCK_CUDA_MODULES);
		set_checksum(modules, module.id, checksum);
	}
	for (size_t i = 0; i < modules->loaded.count; i++) {
		if (has_kernel(&modules->loaded.items[i].cubin, name_hash, &traits)) {
			checksum = modules->loaded.items[i].checksum;
			count++;
		}
	}
	lock_release(&modules->lock, LOCK_CUDA_MODULES);
	return count == 1 ? checksum : 0;
}

void modules_reset_hand_over(struct modules *modules)
{
	lock_take(&modules->lock, LOCK_CUDA_MODULES);
	for (size_t i = 0; i < modules->loaded.count; i++)
		modules->loaded.items[i].is_handed_over = false;
	lock_release(&modules->lock, LOCK_CUDA_MODULES);
}
