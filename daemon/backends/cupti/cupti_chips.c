#include "daemon/backends/cupti/cupti_chips.h"

#include <cupti.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>

#include "proto/support/cupti_library.h"
#include "proto/support/cupti_parameters.h"
#include "proto/support/failure.h"
#include "proto/support/library.h"

#define CHIP_FUNCTIONS(X)                    \
	X(cuptiDeviceGetChipName, REQUIRED)  \
	X(cuptiProfilerInitialize, REQUIRED) \
	X(cuptiProfilerHostGetSupportedChips, REQUIRED)

struct chip_api {
	CHIP_FUNCTIONS(LIBRARY_MEMBER)
};

#define CHIP_SYMBOL(function, need) LIBRARY_SYMBOL(struct chip_api, function, need)
static const struct library_symbol symbols[] = { CHIP_FUNCTIONS(CHIP_SYMBOL) };

static char *first_gpus_chip(const struct chip_api *api, GError **why)
{
	CUPTI_PARAMETERS(CUpti_Profiler_Initialize_Params, start, .pPriv = NULL);
	CUPTI_PARAMETERS(CUpti_Device_GetChipName_Params, name, .deviceIndex = 0);

	if (!api->cuptiProfilerInitialize(&start) && !api->cuptiDeviceGetChipName(&name))
		return g_strdup(name.pChipName);
	failure_set(why, "CUPTI does not tell this user which chip the GPU has");
	return NULL;
}

static char *supported_chip(const struct chip_api *api, const char *chip, GError **why)
{
	CUPTI_PARAMETERS(CUpti_Profiler_Host_GetSupportedChips_Params, supported, .pPriv = NULL);
	g_autoptr(GString) names = g_string_new(NULL);

	api->cuptiProfilerHostGetSupportedChips(&supported);
	for (size_t i = 0; i < supported.numChips; i++) {
		if (!g_ascii_strcasecmp(supported.ppChipNames[i], chip))
			return g_strdup(supported.ppChipNames[i]);
		g_string_append_printf(names, " %s", supported.ppChipNames[i]);
	}
	failure_set(why, "CUPTI has%s", names->str);
	return NULL;
}

char *cupti_find_chip(const char *library_path, const char *chip, GError **why)
{
	void *library = cupti_library_open(library_path);
	struct chip_api api;

	if (library && !library_bind(library, "", symbols, COUNT_OF(symbols), &api))
		return *chip ? supported_chip(&api, chip, why) : first_gpus_chip(&api, why);
	failure_set(why, "%s has no metric catalogue", library_path);
	return NULL;
}
