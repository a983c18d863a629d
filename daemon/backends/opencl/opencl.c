/* Any OpenCL device, through a loader layer. */
#include "daemon/backends/backend.h"
#include "daemon/backends/opencl/cpu_counters.h"
#include "daemon/backends/opencl/opencl_checks.h"
#include "proto/support/failure.h"
#include "proto/support/layout.h"

#define CPU_CHIP "cpu"
#define SYSTEM_VENDORS "/etc/OpenCL/vendors"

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
	if (!has_driver()) {
		failure_set(why, "no OpenCL driver is installed");
		return BACKEND_ABSENT;
	}

	g_autofree char *agent = layout_find(LAYOUT_AGENT, why);
	if (!agent)
		return BACKEND_BROKEN;
	/* The first layer is the nearest to the driver, so the user's own never see our calls. */
	backend_setup_export(setup, "OPENCL_LAYERS", agent, true);
	return BACKEND_USABLE;
}

static char *find_chip(struct backend_setup *setup, const char *chip, GError **why)
{
	(void)setup;
	if (!*chip || !g_ascii_strcasecmp(chip, CPU_CHIP))
		return g_strdup(CPU_CHIP);
	failure_set(why, "OpenCL has only '" CPU_CHIP "'");
	return NULL;
}

const struct backend opencl_backend = {
	.name = "opencl",
	.runtime = "opencl",
	.probe = probe,
	.open_counters = cpu_counters_open,
	.find_chip = find_chip,
	.installation_advice = "For OpenCL, install a driver. pocl-opencl-icd runs on any CPU.",
	.examine = opencl_checks_run,
	.lacks_range_replay = true,
	.lacks_cache_control = true,
};
