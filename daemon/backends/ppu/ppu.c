/*
 * T-Head's PPU, through the CUDA and CUPTI facades of its SDK, and HGML.
 * Written from public documentation, and never run on the hardware.
 */
#include <dlfcn.h>

#include "daemon/backends/backend.h"
#include "daemon/backends/cupti/cupti_sources.h"
#include "daemon/backends/findings.h"
#include "daemon/backends/nvml/management.h"
#include "proto/support/failure.h"
#include "proto/support/library.h"

#define DEFAULT_SDK "/usr/local/PPU_SDK"
#define PPU_CHIP "ppu"
#define CONTROL_NODE "/dev/alixpu"

static char *find_sdk(void)
{
	static const char *const variables[] = { "PPU_SDK", "PPU_HOME", "PPU_PATH" };

	for (size_t i = 0; i < COUNT_OF(variables); i++) {
		const char *folder = g_getenv(variables[i]);

		if (folder && g_file_test(folder, G_FILE_TEST_IS_DIR))
			return g_canonicalize_filename(folder, NULL);
	}

	g_autofree char *compiler = g_find_program_in_path("hgcc");
	if (compiler)
		return g_canonicalize_filename("../..", compiler);
	return g_file_test(DEFAULT_SDK, G_FILE_TEST_IS_DIR) ? g_strdup(DEFAULT_SDK) : NULL;
}

/* The native libraries and the facades have the same layout below their own roots. */
static const char *find_library(const char *sdk, const char *part, const char *name)
{
	static const char *const folders[] = { "targets/x86_64-linux/lib", "lib64", "lib" };

	for (size_t i = 0; sdk && i < COUNT_OF(folders); i++) {
		g_autofree char *path = g_build_filename(sdk, part, folders[i], name, NULL);

		if (g_file_test(path, G_FILE_TEST_EXISTS))
			return g_intern_string(path);
	}
	return NULL;
}

static void add_devices(GPtrArray *devices, bool opens)
{
	g_autofree char *sdk = find_sdk();
	const char *path = find_library(sdk, "", "libhgml.so");
	const struct management_library hgml = { .path = path,
						 .symbol_prefix = "hgml",
						 .link_state_function = "hgmlDeviceGetIcnLinkState",
						 .node_prefix = "/dev/alixpu_ppu",
						 .node_by_index = true };

	if (path)
		management_add_devices(&hgml, devices, opens);
}

extern const struct backend ppu_backend;

/* An SDK alone proves nothing: it may be on a machine with other hardware, to compile. */
static bool has_device(void)
{
	if (g_file_test(CONTROL_NODE, G_FILE_TEST_EXISTS))
		return true;

	g_autoptr(GPtrArray) devices = backend_list_devices(&ppu_backend);
	return devices->len > 0;
}

static enum backend_state probe(struct backend_setup *setup, GError **why)
{
	g_autofree char *sdk = find_sdk();

	if (!has_device()) {
		failure_set(why, "no PPU was found");
		return BACKEND_ABSENT;
	}
	setup->driver_library = find_library(sdk, "CUDA_SDK", "libcuda.so.1");
	setup->tools_library = find_library(sdk, "CUDA_SDK", "libcupti.so");
	if (!sdk)
		failure_set(why, "its SDK was not found; set PPU_SDK");
	else if (!setup->driver_library || !setup->tools_library)
		failure_set(why, "%s/CUDA_SDK has no %s", sdk,
			    setup->driver_library ? "libcupti.so" : "libcuda.so.1");
	return *why ? BACKEND_BROKEN : BACKEND_USABLE;
}

/* As published for the ZW810. */
static struct allocation_units allocation_units(const Acu__DeviceReport *device)
{
	(void)device;
	return (struct allocation_units){ .registers_per_warp = 64,
					  .register_partitions = 1,
					  .shared_bytes = 128 };
}

static const char *find_chip(struct backend_setup *setup, const char *chip, GError **why)
{
	if (!g_ascii_strcasecmp(chip, PPU_CHIP) || (!*chip && probe(setup, why) == BACKEND_USABLE))
		return PPU_CHIP;
	failure_set(why, "every PPU is '" PPU_CHIP "'");
	return NULL;
}

static void examine(struct findings *findings, const struct backend_setup *setup)
{
	if (library_open(setup->driver_library) && library_open(setup->tools_library))
		FOUND_FINE(findings, "ppu", "%s; no public SDK has counters", setup->tools_library);
	else
		FOUND_PROBLEM(findings, "ppu", "Put the SDK's libraries on $LD_LIBRARY_PATH.",
			      "programs cannot load its SDK: %s", dlerror());
}

const struct backend ppu_backend = {
	.name = "ppu",
	.runtime = "cuda",
	.injection_variables = { "CUDA_INJECTION64_PATH", "HGGC_INJECTION64_PATH",
				 "HGTX_INJECTION64_PATH" },
	.probe = probe,
	.add_devices = add_devices,
	.allocation_units = allocation_units,
	.open_counters = cupti_counters_open,
	.find_chip = find_chip,
	.why_no_catalogue = "the PPU's SDK has no public interface to its counters",
	.installation_advice = "For a PPU, install its SDK with CUDA_SDK, and give acud $PPU_SDK.",
	.examine = examine,
	.has_opaque_modules = true,
	.lacks_warp_samples = true,
};
