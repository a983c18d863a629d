#include "agent/cuda/driver/api.h"

#include <dlfcn.h>
#include <stdio.h>

#include "agent/link/link.h"
#include "proto/support/library.h"

/* CUDA 12.6 */
#define RANGE_PROFILER_VERSION 24

#define API_SYMBOL(function, need) LIBRARY_SYMBOL(struct cuda_api, function, need)
static const struct library_symbol driver_symbols[] = { DRIVER_FUNCTIONS(API_SYMBOL) };
static const struct library_symbol cupti_symbols[] = { CUPTI_FUNCTIONS(API_SYMBOL) };
static const struct library_symbol memory_symbols[] = { MEMORY_FUNCTIONS(API_SYMBOL) };
static const struct library_symbol replay_driver_symbols[] = { REPLAY_DRIVER_FUNCTIONS(
	API_SYMBOL) };
static const struct library_symbol replay_cupti_symbols[] = { REPLAY_CUPTI_FUNCTIONS(API_SYMBOL) };
static const struct library_symbol selection_symbols[] = { SELECTION_FUNCTIONS(API_SYMBOL) };
static const struct library_symbol graph_symbols[] = { GRAPH_FUNCTIONS(API_SYMBOL) };
static const struct library_symbol sampling_symbols[] = { WARP_SAMPLING_FUNCTIONS(API_SYMBOL) };
static const struct library_symbol count_symbols[] = { INSTRUCTION_COUNT_FUNCTIONS(API_SYMBOL) };

#define BIND(library, symbols) library_bind(library, "", symbols, COUNT_OF(symbols), &api)

struct cuda_api api;

/* What counters need takes time to load, which a run without them is spared. */
static void *open_cupti(const Acu__Welcome *welcome)
{
	if (welcome->settings->trace_kinds ||
	    welcome->settings->counter_access == ACU__SETTINGS__COUNTER_ACCESS__ACCESS_NONE)
		return library_open(welcome->tools_library);
	return cupti_library_open(welcome->tools_library);
}

bool api_load(const Acu__Welcome *welcome)
{
	if (api.is_loaded && welcome->settings->trace_kinds)
		return true;

	void *driver = library_open(welcome->driver_library);
	void *cupti = driver ? open_cupti(welcome) : NULL;

	if (!cupti) {
		link_note_unprofiled("%s", dlerror());
		return false;
	}
	if (api.is_loaded)
		return true;

	const char *missing = BIND(driver, driver_symbols);
	if (missing || (missing = BIND(cupti, cupti_symbols))) {
		link_note_unprofiled("its driver or CUPTI lacks %s", missing);
		return false;
	}
	api.has_memory = !BIND(driver, memory_symbols);
	api.has_selection = !BIND(cupti, selection_symbols);
	api.has_graphs = !BIND(driver, graph_symbols);
	api.has_warp_sampling = !BIND(cupti, sampling_symbols);
	api.has_instruction_counts = !BIND(cupti, count_symbols);
	api.cuptiGetVersion(&api.version);
	/* A library that imitates CUPTI may export newer names as stubs. */
	if (api.version < RANGE_PROFILER_VERSION)
		snprintf(api.why_no_replay, sizeof(api.why_no_replay),
			 "this SDK exposes no counters (its CUPTI has interface %u, and they need "
			 "%d)",
			 api.version, RANGE_PROFILER_VERSION);
	else if ((missing = BIND(cupti, replay_cupti_symbols)))
		snprintf(api.why_no_replay, sizeof(api.why_no_replay),
			 "this SDK exposes no counters (its CUPTI lacks %s)", missing);
	else if ((missing = BIND(driver, memory_symbols)) ||
		 (missing = BIND(driver, replay_driver_symbols)))
		snprintf(api.why_no_replay, sizeof(api.why_no_replay),
			 "this driver is too old for replay (it lacks %s)", missing);
	return api.is_loaded = true;
}

const char *api_result_name(CUptiResult result)
{
	const char *name = NULL;

	return api.cuptiGetResultString(result, &name) || !name ? "an unknown CUPTI error" : name;
}
