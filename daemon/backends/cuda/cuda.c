/* NVIDIA GPUs, through the CUDA driver and CUPTI. */
#include <cupti.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>
#include <dlfcn.h>
#include <glib.h>
#include <link.h>

#include "daemon/backends/backend.h"
#include "daemon/backends/cubin/cuda_code.h"
#include "daemon/backends/cuda/cuda_checks.h"
#include "daemon/backends/cupti/cupti_sources.h"
#include "daemon/backends/nvml/management.h"
#include "proto/support/cupti_parameters.h"
#include "proto/support/failure.h"
#include "proto/support/library.h"

#define DRIVER_LIBRARY "libcuda.so.1"
#define CUPTI_VARIABLE "ACU_CUPTI_LIBRARY"
#define CHIP_FUNCTIONS(X)                    \
	X(cuptiDeviceGetChipName, REQUIRED)  \
	X(cuptiProfilerInitialize, REQUIRED) \
	X(cuptiProfilerHostGetSupportedChips, REQUIRED)

struct chip_api {
	CHIP_FUNCTIONS(LIBRARY_MEMBER)
};

static const char *first_gpus_chip(const struct chip_api *api, GError **why)
{
	CUPTI_PARAMETERS(CUpti_Profiler_Initialize_Params, start, .pPriv = NULL);
	CUPTI_PARAMETERS(CUpti_Device_GetChipName_Params, name, .deviceIndex = 0);

	if (!api->cuptiProfilerInitialize(&start) && !api->cuptiDeviceGetChipName(&name))
		return g_intern_string(name.pChipName);
	failure_set(why, "CUPTI does not tell this user which chip the GPU has");
	return NULL;
}

static const char *supported_chip(const struct chip_api *api, const char *chip, GError **why)
{
	CUPTI_PARAMETERS(CUpti_Profiler_Host_GetSupportedChips_Params, supported, .pPriv = NULL);
	g_autoptr(GString) names = g_string_new(NULL);

	api->cuptiProfilerHostGetSupportedChips(&supported);
	for (size_t i = 0; i < supported.numChips; i++) {
		if (!g_ascii_strcasecmp(supported.ppChipNames[i], chip))
			return g_intern_string(supported.ppChipNames[i]);
		g_string_append_printf(names, " %s", supported.ppChipNames[i]);
	}
	failure_set(why, "CUPTI has%s", names->str);
	return NULL;
}

/* The full path that `name` loads from, so that the agent opens the very same file. */
static const char *locate_cupti(const char *name)
{
	void *library = library_open(name);
	struct link_map *map;

	if (!library || !dlsym(library, "cuptiSubscribe") || dlinfo(library, RTLD_DI_LINKMAP, &map))
		return NULL;

	g_autofree char *path = g_canonicalize_filename(map->l_name, NULL);
	return g_intern_string(path);
}

/* With no toolkit, the loader's own search path is used. */
static const char *locate_in_toolkit(const char *toolkit)
{
	static const char *const names[] = { "libcupti.so.13", "libcupti.so.12", "libcupti.so" };
	static const char *const folders[] = { "lib64", "extras/CUPTI/lib64", "lib" };
	const char *found = NULL;

	for (size_t i = 0; !found && i < COUNT_OF(names); i++) {
		for (size_t j = 0; !found && j < (toolkit ? COUNT_OF(folders) : 1); j++) {
			g_autofree char *path =
				toolkit ? g_build_filename(toolkit, folders[j], names[i], NULL)
					: NULL;

			found = locate_cupti(path ? path : names[i]);
		}
	}
	return found;
}

static const char *find_cupti(GError **why)
{
	const char *chosen = g_getenv(CUPTI_VARIABLE);
	const char *toolkit = g_getenv("CUDA_HOME");
	const char *found;

	if (chosen && *chosen) {
		found = locate_cupti(chosen);
		if (!found)
			failure_set(why, CUPTI_VARIABLE " names %s, which is not a CUPTI library",
				    chosen);
		return found;
	}
	found = locate_in_toolkit(toolkit);
	if (!found && toolkit)
		found = locate_in_toolkit(NULL);
	if (!found)
		found = locate_in_toolkit("/usr/local/cuda");
	if (!found)
		failure_set(why, "CUPTI (libcupti.so) was not found; install the CUDA toolkit, or "
				 "set CUDA_HOME or " CUPTI_VARIABLE);
	return found;
}

static enum backend_state probe(struct backend_setup *setup, GError **why)
{
	if (!library_open(DRIVER_LIBRARY)) {
		failure_set(why, "the NVIDIA driver (" DRIVER_LIBRARY ") is not installed");
		return BACKEND_ABSENT;
	}
	setup->driver_library = DRIVER_LIBRARY;
	setup->tools_library = find_cupti(why);
	return setup->tools_library ? BACKEND_USABLE : BACKEND_BROKEN;
}

static const char *find_chip(struct backend_setup *setup, const char *chip, GError **why)
{
	void *driver = *chip ? NULL : library_open(DRIVER_LIBRARY);
	int (*start_driver)(unsigned flags) =
		driver ? (int (*)(unsigned))dlsym(driver, "cuInit") : NULL;
	struct chip_api api;

	if (!*chip && (!start_driver || start_driver(0))) {
		failure_set(why, "there is no NVIDIA GPU here");
		return NULL;
	}
	setup->tools_library = find_cupti(why);
	if (!setup->tools_library)
		return NULL;
	if (!LIBRARY_BIND(cupti_library_open(setup->tools_library), CHIP_FUNCTIONS, &api))
		return *chip ? supported_chip(&api, chip, why) : first_gpus_chip(&api, why);
	failure_set(why, "%s has no metric catalogue", setup->tools_library);
	return NULL;
}

static const struct management_library nvml = {
	.path = "libnvidia-ml.so.1",
	.symbol_prefix = "nvml",
	.link_state_function = "nvmlDeviceGetNvLinkState",
	.node_prefix = "/dev/nvidia",
	.translates_pids_since = 560,
	.has_all_gauges = true,
};

static void add_devices(GPtrArray *devices, bool opens)
{
	management_add_devices(&nvml, devices, opens);
}

/* As in the toolkit's cuda_occupancy.h. */
static struct allocation_units allocation_units(const Acu__DeviceReport *device)
{
	return (struct allocation_units){
		.registers_per_warp = 256,
		.register_partitions = 4,
		.shared_bytes =
			device_attribute(device, "compute_capability_major") >= 8 ? 128 : 256,
	};
}

const struct backend cuda_backend = {
	.name = "cuda",
	.runtime = "cuda",
	.injection_variables = { "CUDA_INJECTION64_PATH" },
	.probe = probe,
	.add_devices = add_devices,
	.allocation_units = allocation_units,
	.open_counters = cupti_counters_open,
	.find_chip = find_chip,
	.sampling = &cupti_sampling,
	.installation_advice = CUDA_INSTALLATION_ADVICE,
	.examine = cuda_checks_run,
	.decode = cuda_code_decode,
	.has_source_counters = true,
	.duration_counter = "gpu__time_duration.sum",
};
