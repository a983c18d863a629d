#include "daemon/backends/nvml/management.h"

#include <dlfcn.h>

#include "daemon/backends/backend.h"
#include "daemon/backends/nvml/management_api.h"
#include "proto/message.h"
#include "proto/support/library.h"

#define UUID_BUFFER_BYTES 96
#define VERSION_BUFFER_BYTES 80
#define LINKS_MAX 36
#define PCI_INFO_ROOM 256
#define PCI_ADDRESS_BYTES 16

#define SYMBOL(function, need, ...) LIBRARY_SYMBOL(struct management, function, need)
static const struct library_symbol symbols[] = { MANAGEMENT_FUNCTIONS(SYMBOL) };
static const struct library_symbol gauge_symbols[] = { MANAGEMENT_GAUGE_FUNCTIONS(SYMBOL) };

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

/* The functions for links have the name of the one for their state, with another ending. */
static void *link_function(const struct management_library *library, const char *ending)
{
	const char *state = library->link_state_function;
	g_autofree char *name =
		g_strdup_printf("%.*s%s", (int)(strlen(state) - strlen("State")), state, ending);

	return dlsym(library_open(library->path), name);
}

static void read_topology(const struct management_library *library, const struct management *api,
			  void *device, Acu__MachineDevice *listed)
{
	int (*get_peer)(void *, unsigned link, char *pci_info) =
		link_function(library, "RemotePciInfo_v2");
	g_autoptr(GHashTable) peers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct management_field speed = { .id = MANAGEMENT_FIELD_LINK_MEGABYTES_PER_SECOND };
	unsigned number;
	int is_active;

	for (unsigned link = 0; api->get_link_state && link < LINKS_MAX; link++) {
		/* It starts with the bus address as text. The vendors differ in the rest. */
		_Alignas(unsigned) char pci_info[PCI_INFO_ROOM] = "";

		if (api->get_link_state(device, link, &is_active) || !is_active)
			continue;
		if (get_peer && !get_peer(device, link, pci_info))
			g_hash_table_add(peers, g_strndup(pci_info, PCI_ADDRESS_BYTES));
		if (!listed->link_megabytes_per_second && api->DeviceGetFieldValues &&
		    !api->DeviceGetFieldValues(device, 1, &speed) && !speed.result)
			listed->link_megabytes_per_second = speed.value.narrow;
	}
	listed->peer_count = g_hash_table_size(peers);
	if (api->DeviceGetMaxPcieLinkGeneration &&
	    !api->DeviceGetMaxPcieLinkGeneration(device, &number))
		listed->pcie_generation = number;
	if (api->DeviceGetMaxPcieLinkWidth && !api->DeviceGetMaxPcieLinkWidth(device, &number))
		listed->pcie_lanes = number;
	listed->link_count = management_count_links(api, device);
}

static bool translates_pids(const struct management_library *library, const struct management *api)
{
	char version[VERSION_BUFFER_BYTES];

	return library->translates_pids_since && api->SystemGetDriverVersion &&
	       !api->SystemGetDriverVersion(version, sizeof(version)) &&
	       g_ascii_strtoull(version, NULL, 10) >= library->translates_pids_since;
}

/* A program gets an instance's UUID as bytes, and writes them as those of a whole GPU. */
static GStrv list_instances(const struct management *api, void *device, bool is_readable)
{
	g_autoptr(GStrvBuilder) instances = g_strv_builder_new();
	char uuid[UUID_BUFFER_BYTES];
	unsigned count = 0;
	void *instance;

	if (is_readable && api->DeviceGetMaxMigDeviceCount &&
	    api->DeviceGetMigDeviceHandleByIndex && api->DeviceGetMaxMigDeviceCount(device, &count))
		count = 0;
	for (unsigned i = 0; i < count; i++)
		if (!api->DeviceGetMigDeviceHandleByIndex(device, i, &instance) &&
		    !api->DeviceGetUUID(instance, uuid, sizeof(uuid)) &&
		    g_str_has_prefix(uuid, "MIG-")) {
			g_autofree char *renamed = g_strconcat("GPU-", uuid + strlen("MIG-"), NULL);

			g_strv_builder_add(instances, renamed);
		}
	return g_strv_builder_end(instances);
}

static void add_device(const struct management_library *library, const struct management *api,
		       unsigned index, GPtrArray *devices, bool opens)
{
	g_autofree char *node = NULL;
	char uuid[UUID_BUFFER_BYTES];
	struct managed_device *device;
	unsigned number = index;
	void *handle = NULL;

	if (api->DeviceGetHandleByIndex_v2(index, &handle) ||
	    api->DeviceGetUUID(handle, uuid, sizeof(uuid)))
		*uuid = '\0';
	else if (library->node_by_index ||
		 (api->DeviceGetMinorNumber && !api->DeviceGetMinorNumber(handle, &number)))
		node = g_strdup_printf("%s%u", library->node_prefix, number);

	g_auto(GStrv) instances = list_instances(api, handle, *uuid);
	/* A device that cannot be read still takes its place in the numbering. */
	if (!opens) {
		Acu__MachineDevice listed = ACU__MACHINE_DEVICE__INIT;

		listed.uuid = uuid;
		listed.n_instances = g_strv_length(instances);
		listed.instances = instances;
		listed.node = node;
		listed.link_count = -1;
		if (*uuid)
			read_topology(library, api, handle, &listed);
		g_ptr_array_add(devices, message_copy(&listed.base));
	} else if (*uuid && (device = managed_gpu_create(api, handle))) {
		device->uuid = g_strdup(uuid);
		device->instances = g_steal_pointer(&instances);
		device->node = g_steal_pointer(&node);
		device->index = index;
		device->translates_pids = translates_pids(library, api);
		g_ptr_array_add(devices, device);
	}
}

void management_add_devices(const struct management_library *library, GPtrArray *devices,
			    bool opens)
{
	void *handle = library_open(library->path);
	struct management api = { 0 };
	unsigned count;

	if (library_bind(handle, library->symbol_prefix, symbols, COUNT_OF(symbols), &api) ||
	    api.Init_v2())
		return;
	if (library->has_all_gauges)
		library_bind(handle, library->symbol_prefix, gauge_symbols, COUNT_OF(gauge_symbols),
			     &api);
	api.get_link_state =
		(__typeof__(api.get_link_state))dlsym(handle, library->link_state_function);
	if (api.DeviceGetCount_v2(&count))
		count = 0;
	for (unsigned i = 0; i < count; i++)
		add_device(library, &api, i, devices, opens);
	api.Shutdown();
}
