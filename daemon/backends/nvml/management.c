#include "daemon/backends/nvml/management.h"

#include <dlfcn.h>

#include "daemon/backends/backend.h"
#include "daemon/backends/nvml/management_api.h"
#include "proto/support/library.h"

#define UUID_BUFFER_BYTES 96
#define VERSION_BUFFER_BYTES 80
#define LINKS_MAX 36

static const struct library_symbol symbols[] = {
#define SYMBOL(function, need) LIBRARY_SYMBOL(struct management, function, need)
	/* clang-format off */
	SYMBOL(Init_v2, REQUIRED)
	SYMBOL(Shutdown, REQUIRED)
	SYMBOL(DeviceGetCount_v2, REQUIRED)
	SYMBOL(DeviceGetHandleByIndex_v2, REQUIRED)
	SYMBOL(DeviceGetUUID, REQUIRED)
	SYMBOL(DeviceGetMinorNumber, OPTIONAL)
	SYMBOL(SystemGetDriverVersion, OPTIONAL)
	SYMBOL(DeviceGetMigMode, OPTIONAL)
	SYMBOL(DeviceGetMemoryInfo_v2, OPTIONAL)
	SYMBOL(DeviceGetClockInfo, OPTIONAL)
	SYMBOL(DeviceSetGpuLockedClocks, OPTIONAL)
	SYMBOL(DeviceResetGpuLockedClocks, OPTIONAL)
	SYMBOL(DeviceGetComputeRunningProcesses_v3, OPTIONAL)
	SYMBOL(DeviceGetGraphicsRunningProcesses_v3, OPTIONAL)
	SYMBOL(DeviceGetMPSComputeRunningProcesses_v3, OPTIONAL)
	SYMBOL(DeviceGetFieldValues, OPTIONAL)
	/* clang-format on */
};

/* HGML has a performance monitor too, but it takes the counters from whoever profiles. */
static const struct library_symbol gauge_symbols[] = {
	/* clang-format off */
	SYMBOL(DeviceGetPowerUsage, OPTIONAL)
	SYMBOL(DeviceGetTemperature, OPTIONAL)
	SYMBOL(DeviceGetCurrentClocksEventReasons, OPTIONAL)
	SYMBOL(DeviceGetCurrentClocksThrottleReasons, OPTIONAL)
	SYMBOL(DeviceGetUtilizationRates, OPTIONAL)
	SYMBOL(DeviceGetPcieThroughput, OPTIONAL)
	SYMBOL(GpmQueryDeviceSupport, OPTIONAL)
	SYMBOL(GpmSampleAlloc, OPTIONAL)
	SYMBOL(GpmSampleFree, OPTIONAL)
	SYMBOL(GpmSampleGet, OPTIONAL)
	SYMBOL(GpmMetricsGet, OPTIONAL)
	/* clang-format on */
};

struct found_device {
	const struct management_library *library;
	const struct management *api;
	unsigned index;
	void *handle;
	/* Empty if the device cannot be read. */
	char uuid[UUID_BUFFER_BYTES];
	char *node;
};

const char *management_why(int result)
{
	switch (result) {
	case MANAGEMENT_SUCCESS:
		return NULL;
	case MANAGEMENT_NOT_SUPPORTED:
		return "the device does not support it";
	case MANAGEMENT_NO_PERMISSION:
		return "the driver does not give acud that right";
	case MANAGEMENT_NO_FUNCTION:
		return "the driver's management library lacks the function";
	case MANAGEMENT_DEVICE_LOST:
		return "the device does not answer";
	default:
		return "the driver's management library failed";
	}
}

int management_count_links(const struct management *api, void *device)
{
	int count = 0;
	int is_active;

	if (!api->get_link_state)
		return -1;
	for (unsigned link = 0; link < LINKS_MAX; link++)
		count += !api->get_link_state(device, link, &is_active) && is_active;
	return count;
}

static void identify(struct found_device *found)
{
	const struct management *api = found->api;
	unsigned number = found->index;

	if (api->DeviceGetHandleByIndex_v2(found->index, &found->handle) ||
	    api->DeviceGetUUID(found->handle, found->uuid, sizeof(found->uuid)))
		*found->uuid = '\0';
	else if (found->library->node_by_index ||
		 (api->DeviceGetMinorNumber && !api->DeviceGetMinorNumber(found->handle, &number)))
		found->node = g_strdup_printf("%s%u", found->library->node_prefix, number);
}

/* A device that cannot be read still takes its place in the numbering. */
static void add_listed(const struct found_device *found, GPtrArray *devices)
{
	backend_list_add(devices, found->uuid, found->node,
			 *found->uuid ? management_count_links(found->api, found->handle) : -1);
}

static bool translates_pids(const struct found_device *found)
{
	unsigned since = found->library->translates_pids_since;
	char version[VERSION_BUFFER_BYTES];

	return since && found->api->SystemGetDriverVersion &&
	       !found->api->SystemGetDriverVersion(version, sizeof(version)) &&
	       g_ascii_strtoull(version, NULL, 10) >= since;
}

static void add_managed(const struct found_device *found, GPtrArray *devices)
{
	struct managed_device *device =
		*found->uuid ? managed_gpu_create(found->api, found->handle) : NULL;

	if (!device)
		return;
	device->uuid = g_strdup(found->uuid);
	device->node = g_strdup(found->node);
	device->index = found->index;
	device->translates_pids = translates_pids(found);
	g_ptr_array_add(devices, device);
}

void management_add_devices(const struct management_library *library, GPtrArray *devices,
			    bool opens)
{
	void *handle = library_open(library->path);
	struct management api = { 0 };
	unsigned count;

	if (!handle ||
	    library_bind(handle, library->symbol_prefix, symbols, COUNT_OF(symbols), &api) ||
	    api.Init_v2())
		return;
	if (library->has_all_gauges)
		library_bind(handle, library->symbol_prefix, gauge_symbols, COUNT_OF(gauge_symbols),
			     &api);
	api.get_link_state =
		(__typeof__(api.get_link_state))dlsym(handle, library->link_state_function);
	if (api.DeviceGetCount_v2(&count))
		count = 0;
	for (unsigned i = 0; i < count; i++) {
		struct found_device found = { library, &api, .index = i };

		identify(&found);
		(opens ? add_managed : add_listed)(&found, devices);
		g_free(found.node);
	}
	api.Shutdown();
}
