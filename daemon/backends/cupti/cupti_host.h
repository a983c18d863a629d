/* CUPTI's host API, which plans passes and evaluates counter data without a GPU. */
#pragma once

#include <cupti.h>
#include <cupti_profiler_host.h>

#include "daemon/backends/counter_source.h"
#include "daemon/backends/cupti/cupti_release.h"
#include "proto/support/library.h"

#define HOST_FUNCTIONS(X)                                 \
	X(cuptiGetResultString, REQUIRED)                 \
	X(cuptiGetVersion, REQUIRED)                      \
	X(cuptiProfilerHostGetSupportedChips, REQUIRED)   \
	X(cuptiProfilerHostInitialize, REQUIRED)          \
	X(cuptiProfilerHostDeinitialize, REQUIRED)        \
	X(cuptiProfilerHostGetBaseMetrics, REQUIRED)      \
	X(cuptiProfilerHostGetSubMetrics, REQUIRED)       \
	X(cuptiProfilerHostGetMetricProperties, REQUIRED) \
	X(cuptiProfilerHostConfigAddMetrics, REQUIRED)    \
	X(cuptiProfilerHostGetConfigImageSize, REQUIRED)  \
	X(cuptiProfilerHostGetConfigImage, REQUIRED)      \
	X(cuptiProfilerHostGetNumOfPasses, REQUIRED)      \
	X(cuptiProfilerHostEvaluateToGpuValues, REQUIRED)

#define WHY_NO_NVPERF \
	"has no counters without " NVPERF_LIBRARY " beside it, which conda has in cuda-cupti-dev"

struct host_api {
	HOST_FUNCTIONS(LIBRARY_MEMBER)
};

/* One chip's catalogue for one way of counting, and the plan that was last made with it. */
struct cupti_host {
	struct host_api api;
	CUpti_Profiler_Host_Object *object;
	CUpti_ProfilerType type;
	char *chip;
	int release;
	bool has_plan;
	uint8_t *configuration;
	size_t configuration_bytes;
	unsigned passes;
};

/* `host` starts out zeroed. Call cupti_host_close() in any case. Errors here are clauses. */
bool cupti_host_open(struct cupti_host *host, const char *library_path, const char *chip,
		     CUpti_ProfilerType type, GError **error);
void cupti_host_close(struct cupti_host *host);

bool cupti_host_check(const struct cupti_host *host, CUptiResult result, const char *task,
		      GError **error);

/* As CUPTI spells it, whatever the case of `chip`, or NULL. Adds each chip that it has to `all`. */
const char *cupti_host_find_chip(const struct host_api *api, const char *chip, GString *all);

/* Takes a name with its suffix. Before CUDA 13, a stem by itself is not found. */
bool cupti_host_look_up(const struct cupti_host *host, const char *name,
			CUpti_Profiler_Host_GetMetricProperties_Params *properties);

/* These add strings that live until the next plan. Each suffix has its dot. */
void cupti_host_list_stems(const struct cupti_host *host, GPtrArray *stems);
void cupti_host_list_suffixes(const struct cupti_host *host, const char *stem, GPtrArray *suffixes);

/* From its first dot after the stem, or "". A stem may have dots before its unit. */
const char *cupti_suffix_of(const char *name);

/* CUPTI describes names that it cannot collect, and one of those spoils a whole plan. */
bool cupti_host_lists(const struct cupti_host *host, const char *name);

/* Begins a plan with these names. False if they cannot be in one, whatever its passes. */
bool cupti_host_accepts(struct cupti_host *host, const char *const *names, size_t count,
			GError **error);

/* Sets the configuration and the passes. */
bool cupti_host_plan(struct cupti_host *host, const char *const *names, size_t count,
		     GError **error);

/* Likewise, and the first names get the passes that they would get by themselves. */
bool cupti_host_plan_in_two(struct cupti_host *host, const char *const *names, size_t count,
			    size_t first_count, GError **error);

bool cupti_host_evaluate(const struct cupti_host *host, const struct counter_data *data,
			 size_t range, const char *const *names, size_t count, double *values);
