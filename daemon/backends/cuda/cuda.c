/* NVIDIA GPUs, through the CUDA driver and CUPTI. */
#include <cupti.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>

#include "daemon/backends/backend.h"
#include "daemon/backends/cubin/cuda_code.h"
#include "daemon/backends/cuda/cuda_checks.h"
#include "daemon/backends/cuda/cupti_search.h"
#include "daemon/backends/cupti/cupti_host.h"
#include "daemon/backends/cupti/cupti_sources.h"
#include "daemon/backends/nvml/management.h"
#include "proto/support/cupti_parameters.h"
#include "proto/support/failure.h"

#define DRIVER_LIBRARY "libcuda.so.1"
#define DRIVER_FUNCTIONS(X) \
	X(cuInit, REQUIRED) \
	X(cuDriverGetVersion, REQUIRED)
#define CHIP_FUNCTIONS(X)                   \
	X(cuptiDeviceGetChipName, REQUIRED) \
	X(cuptiProfilerInitialize, REQUIRED)

struct chip_api {
	DRIVER_FUNCTIONS(LIBRARY_MEMBER)
	CHIP_FUNCTIONS(LIBRARY_MEMBER)
};

/* 0 without a driver, and for the toolkit's stub of one. */
static int bind_driver(struct chip_api *api)
{
	int release;

	if (LIBRARY_BIND(library_open(DRIVER_LIBRARY), DRIVER_FUNCTIONS, api) ||
	    api->cuDriverGetVersion(&release))
		return 0;
	return release;
}

static enum backend_state probe(struct backend_setup *setup, GError **why)
{
	struct chip_api api;

	if (!library_open(DRIVER_LIBRARY)) {
		failure_set(why, "the NVIDIA driver (" DRIVER_LIBRARY ") is not installed");
		return BACKEND_ABSENT;
	}
	setup->driver_library = DRIVER_LIBRARY;
	setup->tools_library = cupti_search(bind_driver(&api), why);
	if (setup->tools_library)
		return BACKEND_USABLE;
	return cupti_search_named() ? BACKEND_BROKEN : BACKEND_INCOMPLETE;
}

static const char *first_gpus_chip(const struct chip_api *api, GError **why)
{
	CUPTI_PARAMETERS(CUpti_Profiler_Initialize_Params, start, .pPriv = NULL);
	CUPTI_PARAMETERS(CUpti_Device_GetChipName_Params, name, .deviceIndex = 0);

	if (!api->cuptiProfilerInitialize(&start) && !api->cuptiDeviceGetChipName(&name))
		return g_intern_string(name.pChipName);
	failure_set(why, "CUPTI does not tell this user which chip the GPU has");
	return NULL;
}

static const char *find_chip(struct backend_setup *setup, const char *chip, GError **why)
{
	g_autoptr(GString) chips = g_string_new(NULL);
	struct host_api host;
	struct chip_api api;
	int release = bind_driver(&api);

	if (!*chip && (!release || api.cuInit(0))) {
		failure_set(why, "there is no NVIDIA GPU here");
		return NULL;
	}
	setup->tools_library = cupti_search(release, why);
	if (!setup->tools_library)
		return NULL;

	void *library = cupti_library_open(setup->tools_library);
	if (LIBRARY_BIND(library, CHIP_FUNCTIONS, &api) ||
	    LIBRARY_BIND(library, HOST_FUNCTIONS, &host)) {
		failure_set(why, "%s has no metric catalogue", setup->tools_library);
		return NULL;
	}

	const char *found =
		*chip ? cupti_host_find_chip(&host, chip, chips) : first_gpus_chip(&api, why);
	if (!found && chips->len)
		failure_set(why, "CUPTI has%s", chips->str);
	else if (!found)
		failure_set(why, "%s " WHY_NO_NVPERF, setup->tools_library);
	return found;
}

/* The first catalogue takes long to open, whichever chip it is of. */
static void prepare_counters(const struct backend_setup *setup)
{
	struct cupti_host host = { 0 };

	cupti_host_open(&host, setup->tools_library, "GA100", CUPTI_PROFILER_TYPE_RANGE_PROFILER,
			NULL);
	cupti_host_close(&host);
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
	.prepare_counters = prepare_counters,
	.open_counters = cupti_counters_open,
	.find_chip = find_chip,
	.sampling = &cupti_sampling,
	.installation_advice = CUDA_INSTALLATION_ADVICE,
	.examine = cuda_checks_run,
	.decode = cuda_code_decode,
	.has_source_counters = true,
	.duration_counter = "gpu__time_duration.sum",
	.slow_cycle_counter = "sm__cycles_elapsed.avg",
	.fast_cycle_counter = "gpc__cycles_elapsed.avg",
};
