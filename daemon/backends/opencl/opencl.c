/* Any OpenCL device, through a loader layer. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <unistd.h>

#include "daemon/backends/backend.h"
#include "daemon/backends/findings.h"
#include "daemon/backends/opencl/cpu_counters.h"
#include "proto/support/failure.h"
#include "proto/support/library.h"

#define CPU_CHIP "cpu"
#define SYSTEM_VENDORS "/etc/OpenCL/vendors"
#define LOADER_LIBRARY "libOpenCL.so.1"
#define PLATFORMS_MAX 32
#define ALL_DEVICE_TYPES 0xFFFFFFFF
#define FIX_LOADER "For OpenCL programs, put ocl-icd 2.3 or later first in the loader's path."

/* No call tells this. A loader that has layers holds the name of the variable that lists them. */
static bool knows_layers(const char *path)
{
	static const char variable[] = "OPENCL_LAYERS";
	g_autofree char *bytes = NULL;
	size_t size;

	return g_file_get_contents(path, &bytes, &size, NULL) &&
	       memmem(bytes, size, variable, strlen(variable));
}

static void check_loader(struct findings *findings)
{
	void *loader = library_open(LOADER_LIBRARY);
	struct link_map *map;

	/* GPU drivers bring OpenCL along, so these need not concern the user. */
	if (!loader || dlinfo(loader, RTLD_DI_LINKMAP, &map))
		FOUND_NOTE(findings, "opencl", FIX_LOADER, "it has no loader: %s", dlerror());
	else if (!knows_layers(map->l_name))
		FOUND_NOTE(findings, "opencl", FIX_LOADER,
			   "%s has no layers, so acu would see no OpenCL launch", map->l_name);
	else
		FOUND_FINE(findings, "opencl", "%s has layers", map->l_name);
}

static void check_cpu_counters(struct findings *findings)
{
	int event = cpu_counters_open_event(CPU_CYCLES, 0);

	if (event >= 0)
		close(event);
	else if (errno == EACCES || errno == EPERM)
		FOUND_NOTE(
			findings, "opencl",
			"Set kernel.perf_event_paranoid to 2 or less. A container must be allowed "
			"perf_event_open.",
			"this user may not count a CPU's cycles and instructions");
	else
		FOUND_NOTE(findings, "opencl", NULL,
			   "this CPU shows no counters of cycles and instructions");
}

/* For --doctor. It loads no driver, as some take seconds to start. */
static void examine(struct findings *findings, const struct backend_setup *setup)
{
	(void)setup;
	check_loader(findings);
	check_cpu_counters(findings);
}

static bool lists_a_driver(const char *folder)
{
	g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);

	for (const char *name; listing && (name = g_dir_read_name(listing));)
		if (g_str_has_suffix(name, ".icd"))
			return true;
	return false;
}

/* Looks where the loaders do. Loading the drivers to ask them would slow every session's start. */
static bool has_driver(void)
{
	const char *chosen = g_getenv("OCL_ICD_VENDORS");
	const char *conda = g_getenv("CONDA_PREFIX");
	g_autofree char *conda_vendors = g_strconcat(conda ? conda : "", SYSTEM_VENDORS, NULL);

	if (g_getenv("OCL_ICD_FILENAMES") || g_getenv("OPENCL_VENDOR_PATH"))
		return true;
	if (chosen && *chosen)
		return !g_file_test(chosen, G_FILE_TEST_IS_DIR) || lists_a_driver(chosen);
	return lists_a_driver(SYSTEM_VENDORS) || lists_a_driver(conda_vendors);
}

static enum backend_state probe(struct backend_setup *setup, GError **why)
{
	(void)setup;
	if (has_driver())
		return BACKEND_USABLE;
	failure_set(why, "no OpenCL driver is installed");
	return BACKEND_ABSENT;
}

static unsigned count_devices(void)
{
	void *loader = library_open(LOADER_LIBRARY);
	int (*list_platforms)(unsigned room, void **platforms, unsigned *count) =
		loader ? dlsym(loader, "clGetPlatformIDs") : NULL;
	int (*list_devices)(void *platform, uint64_t types, unsigned room, void **devices,
			    unsigned *count) = loader ? dlsym(loader, "clGetDeviceIDs") : NULL;
	void *platforms[PLATFORMS_MAX];
	unsigned platform_count = 0, total = 0;

	if (!list_platforms || !list_devices ||
	    list_platforms(PLATFORMS_MAX, platforms, &platform_count))
		return 0;
	for (unsigned i = 0, count; i < MIN(platform_count, PLATFORMS_MAX); i++)
		total += list_devices(platforms[i], ALL_DEVICE_TYPES, 0, NULL, &count) ? 0 : count;
	return total;
}

static const char *find_chip(struct backend_setup *setup, const char *chip, GError **why)
{
	(void)setup;
	if (!*chip || !g_ascii_strcasecmp(chip, CPU_CHIP))
		return CPU_CHIP;
	failure_set(why, "OpenCL has only '" CPU_CHIP "'");
	return NULL;
}

const struct backend opencl_backend = {
	.name = "opencl",
	.runtime = "opencl",
	/* The first layer is the nearest to the driver, so the user's own never see our calls. */
	.injection_variables = { "OPENCL_LAYERS" },
	.injects_by_list = true,
	.probe = probe,
	.count_devices = count_devices,
	.open_counters = cpu_counters_open,
	.find_chip = find_chip,
	.installation_advice = "For OpenCL, install a driver. pocl-opencl-icd runs on any CPU.",
	.examine = examine,
	.lacks_range_replay = true,
	.lacks_cache_control = true,
};
