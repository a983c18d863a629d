#include "daemon/backends/cuda/counter_trial.h"

#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

#include "daemon/backends/cupti/cupti_counters.h"
#include "proto/support/cupti_library.h"
#include "proto/support/cupti_parameters.h"
#include "proto/support/failure.h"
#include "proto/support/library.h"

#define TRIAL_FUNCTIONS(X)                                        \
	X(cuptiGetResultString, REQUIRED)                         \
	X(cuptiProfilerInitialize, REQUIRED)                      \
	X(cuptiDeviceGetChipName, REQUIRED)                       \
	X(cuptiRangeProfilerEnable, REQUIRED)                     \
	X(cuptiRangeProfilerDisable, REQUIRED)                    \
	X(cuptiRangeProfilerGetCounterDataSize, REQUIRED)         \
	X(cuptiRangeProfilerCounterDataImageInitialize, REQUIRED) \
	X(cuptiRangeProfilerSetConfig, REQUIRED)                  \
	X(cuptiRangeProfilerStart, REQUIRED)                      \
	X(cuptiRangeProfilerStop, REQUIRED)

struct trial_api {
	TRIAL_FUNCTIONS(LIBRARY_MEMBER)
};

#define TRIAL_SYMBOL(function, need) LIBRARY_SYMBOL(struct trial_api, function, need)
static const struct library_symbol symbols[] = { TRIAL_FUNCTIONS(TRIAL_SYMBOL) };

struct trial {
	struct trial_api api;
	CUpti_RangeProfiler_Object *profiler;
	struct counter_source *counters;
	struct pass_plan plan;
	uint8_t *image;
	size_t image_bytes;
};

static CUptiResult enable(struct trial *trial, CUcontext context, CUdevice device,
			  const char **chip)
{
	CUPTI_PARAMETERS(CUpti_Profiler_Initialize_Params, start, .pPriv = NULL);
	CUPTI_PARAMETERS(CUpti_Device_GetChipName_Params, name, .deviceIndex = device);
	CUPTI_PARAMETERS(CUpti_RangeProfiler_Enable_Params, enabling, .ctx = context);
	CUptiResult result;

	if ((result = trial->api.cuptiProfilerInitialize(&start)) ||
	    (result = trial->api.cuptiDeviceGetChipName(&name)) ||
	    (result = trial->api.cuptiRangeProfilerEnable(&enabling)))
		return result;
	*chip = name.pChipName;
	trial->profiler = enabling.pRangeProfilerObject;
	return CUPTI_SUCCESS;
}

static bool plan(struct trial *trial, const struct backend_setup *setup, const char *chip,
		 GError **why)
{
	static const char *names[] = { "gpu__time_duration.sum" };
	Acu__DeviceReport report = ACU__DEVICE_REPORT__INIT;

	report.chip = (char *)chip;
	trial->counters = cupti_counters_open(setup, &report, why);
	return trial->counters &&
	       trial->counters->operations->plan(trial->counters, names, COUNT_OF(names),
						 &trial->plan, why);
}

static CUptiResult create_image(struct trial *trial)
{
	CUPTI_PARAMETERS(CUpti_RangeProfiler_GetCounterDataSize_Params, size,
			 .pRangeProfilerObject = trial->profiler,
			 .pMetricNames = (const char **)trial->plan.names,
			 .numMetrics = trial->plan.name_count, .maxNumOfRanges = 1,
			 .maxNumRangeTreeNodes = 1);
	CUptiResult result = trial->api.cuptiRangeProfilerGetCounterDataSize(&size);

	if (result)
		return result;
	trial->image_bytes = size.counterDataSize;
	trial->image = g_malloc0(trial->image_bytes);

	CUPTI_PARAMETERS(CUpti_RangeProfiler_CounterDataImage_Initialize_Params, blank,
			 .pRangeProfilerObject = trial->profiler,
			 .counterDataSize = trial->image_bytes, .pCounterData = trial->image);
	return trial->api.cuptiRangeProfilerCounterDataImageInitialize(&blank);
}

/* Only the start finds out that someone else has the hardware. */
static CUptiResult run_empty_pass(const struct trial *trial)
{
	CUPTI_PARAMETERS(
		CUpti_RangeProfiler_SetConfig_Params, configuration,
		.pRangeProfilerObject = trial->profiler,
		.configSize = trial->plan.configuration_bytes, .pConfig = trial->plan.configuration,
		.counterDataImageSize = trial->image_bytes, .pCounterDataImage = trial->image,
		.range = CUPTI_AutoRange, .replayMode = CUPTI_UserReplay, .maxRangesPerPass = 1,
		.numNestingLevels = 1, .minNestingLevel = 1, .targetNestingLevel = 1);
	CUPTI_PARAMETERS(CUpti_RangeProfiler_Start_Params, start,
			 .pRangeProfilerObject = trial->profiler);
	CUPTI_PARAMETERS(CUpti_RangeProfiler_Stop_Params, stop,
			 .pRangeProfilerObject = trial->profiler);
	CUptiResult result;

	if ((result = trial->api.cuptiRangeProfilerSetConfig(&configuration)) ||
	    (result = trial->api.cuptiRangeProfilerStart(&start)))
		return result;
	return trial->api.cuptiRangeProfilerStop(&stop);
}

static void trial_finish(struct trial *trial)
{
	CUPTI_PARAMETERS(CUpti_RangeProfiler_Disable_Params, disabling,
			 .pRangeProfilerObject = trial->profiler);

	if (trial->profiler)
		trial->api.cuptiRangeProfilerDisable(&disabling);
	if (trial->counters)
		trial->counters->operations->destroy(trial->counters);
	g_free(trial->image);
}

CUptiResult counter_trial_run(const struct backend_setup *setup, CUcontext context, CUdevice device,
			      GError **why)
{
	struct trial trial = { 0 };
	const char *missing = library_bind(cupti_library_open(setup->tools_library), "", symbols,
					   COUNT_OF(symbols), &trial.api);
	const char *chip = NULL, *result_name = "an unknown error";

	if (missing) {
		failure_set(why, "CUPTI lacks %s", missing);
		return CUPTI_ERROR_NOT_COMPATIBLE;
	}

	CUptiResult result = enable(&trial, context, device, &chip);
	if (!result && !plan(&trial, setup, chip, why))
		result = CUPTI_ERROR_NOT_COMPATIBLE;
	if (!result && !(result = create_image(&trial)))
		result = run_empty_pass(&trial);
	if (result && !*why) {
		trial.api.cuptiGetResultString(result, &result_name);
		failure_set(why, "CUPTI refuses with %s", result_name);
	}
	trial_finish(&trial);
	return result;
}
