#include "daemon/backends/opencl/opencl_checks.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <unistd.h>

#include "daemon/backends/findings.h"
#include "daemon/backends/opencl/thread_counts.h"
#include "proto/support/library.h"

#define LOADER_LIBRARY "libOpenCL.so.1"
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
	int event = thread_count_open(CPU_CYCLES, 0);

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

void opencl_checks_run(struct findings *findings, const struct backend_setup *setup)
{
	(void)setup;
	check_loader(findings);
	check_cpu_counters(findings);
}
