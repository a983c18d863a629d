#include "agent/cuda/program/modules.h"

#include <pthread.h>

struct module {
	uint32_t id;
	struct cubin cubin;
	/* NULL once they are handed over. */
	const void *bytes;
	size_t size;
};

/* Recursive, because a visitor's driver call may load another binary on the same thread. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static VECTOR(struct module) modules;

void modules_on_load(const CUpti_ModuleResourceData *loaded)
{
	struct module module = { .id = loaded->moduleId,
				 .bytes = loaded->pCubin,
				 .size = loaded->cubinSize };

	if (!cubin_parse(&module.cubin, loaded->pCubin, loaded->cubinSize))
		return;
	pthread_mutex_lock(&lock);
	if (!vector_push(&modules, module))
		cubin_finish(&module.cubin);
	pthread_mutex_unlock(&lock);
}

void modules_on_unload(const CUpti_ModuleResourceData *unloaded)
{
	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < modules.count; i++) {
		if (modules.items[i].id == unloaded->moduleId) {
			cubin_finish(&modules.items[i].cubin);
			modules.items[i] = modules.items[--modules.count];
			break;
		}
	}
	pthread_mutex_unlock(&lock);
}

static bool has_kernel(const struct cubin *cubin, size_t name_hash, unsigned *calls)
{
	bool found = false;

	for (size_t i = 0; i < cubin->kernels.count; i++) {
		if (cubin->kernels.items[i].name_hash == name_hash) {
			*calls |= cubin->kernels.items[i].calls;
			found = true;
		}
	}
	return found;
}

bool modules_inspect(const char *kernel_name, unsigned *calls,
		     void (*visit)(void *data, const char *global), void *data)
{
	size_t name_hash = cubin_hash_name(kernel_name);
	bool found = false;

	*calls = 0;
	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < modules.count; i++) {
		const struct cubin cubin = modules.items[i].cubin;

		if (!has_kernel(&cubin, name_hash, calls))
			continue;
		found = true;
		for (size_t j = 0; j < cubin.globals.count; j++)
			visit(data, cubin.globals.items[j]);
	}
	pthread_mutex_unlock(&lock);
	return found;
}

void modules_hand_over(const char *kernel_name, void (*take)(const void *bytes, size_t size))
{
	size_t name_hash = cubin_hash_name(kernel_name);
	unsigned calls = 0;

	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < modules.count; i++) {
		const struct module module = modules.items[i];

		if (!module.bytes || !has_kernel(&module.cubin, name_hash, &calls))
			continue;
		modules.items[i].bytes = NULL;
		take(module.bytes, module.size);
	}
	pthread_mutex_unlock(&lock);
}
