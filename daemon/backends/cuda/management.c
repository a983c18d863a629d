#include "daemon/backends/cuda/management.h"

#include <dlfcn.h>

#include "daemon/backends/backend.h"
#include "proto/support/library.h"

#define UUID_BUFFER_BYTES 96
#define LINKS_MAX 36

/* Declared here because toolkits often lack nvml.h. Each returns 0 on success. */
struct management {
	int (*Init_v2)(void);
	int (*Shutdown)(void);
	int (*DeviceGetCount_v2)(unsigned *count);
	int (*DeviceGetHandleByIndex_v2)(unsigned index, void **device);
	int (*DeviceGetUUID)(void *device, char *uuid, unsigned size);
	int (*DeviceGetMinorNumber)(void *device, unsigned *minor);
	int (*get_link_state)(void *device, unsigned link, int *is_active);
};

static const struct library_symbol symbols[] = {
#define SYMBOL(function, need) LIBRARY_SYMBOL(struct management, function, need)
	/* clang-format off */
	SYMBOL(Init_v2, REQUIRED)
	SYMBOL(Shutdown, REQUIRED)
	SYMBOL(DeviceGetCount_v2, REQUIRED)
	SYMBOL(DeviceGetHandleByIndex_v2, REQUIRED)
	SYMBOL(DeviceGetUUID, REQUIRED)
	SYMBOL(DeviceGetMinorNumber, OPTIONAL)
	/* clang-format on */
};

static int count_links(const struct management *api, void *device)
{
	int count = 0;
	int is_active;

	if (!api->get_link_state)
		return -1;
	for (unsigned link = 0; link < LINKS_MAX; link++)
		count += !api->get_link_state(device, link, &is_active) && is_active;
	return count;
}

static void add_device(const struct management_library *library, const struct management *api,
		       unsigned index, GPtrArray *devices)
{
	char uuid[UUID_BUFFER_BYTES] = "";
	g_autofree char *node = NULL;
	unsigned number = index;
	void *device;

	/* A device that cannot be read still takes its place in the numbering. */
	if (api->DeviceGetHandleByIndex_v2(index, &device) ||
	    api->DeviceGetUUID(device, uuid, sizeof(uuid))) {
		backend_list_add(devices, "", NULL, -1);
		return;
	}
	if (library->node_by_index ||
	    (api->DeviceGetMinorNumber && !api->DeviceGetMinorNumber(device, &number)))
		node = g_strdup_printf("%s%u", library->node_prefix, number);
	backend_list_add(devices, uuid, node, count_links(api, device));
}

void management_list_devices(const struct management_library *library, GPtrArray *devices)
{
	void *handle = library_open(library->path);
	struct management api;
	unsigned count;

	if (!handle ||
	    library_bind(handle, library->symbol_prefix, symbols, COUNT_OF(symbols), &api) ||
	    api.Init_v2())
		return;
	api.get_link_state =
		(__typeof__(api.get_link_state))dlsym(handle, library->link_state_function);
	if (!api.DeviceGetCount_v2(&count))
		for (unsigned i = 0; i < count; i++)
			add_device(library, &api, i, devices);
	api.Shutdown();
}
