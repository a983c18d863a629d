#include "daemon/backends/cuda/counter_trial.h"

#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>
#include <math.h>

#include "daemon/backends/cupti/cupti_host.h"
#include "proto/support/cupti_parameters.h"
#include "proto/support/failure.h"

#define KERNEL_NAME "acu_trial"
#define KERNEL_PTX                                                                                 \
	".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry " KERNEL_NAME "() { ret; " \
	"}"

#define DRIVER_FUNCTIONS(X)              \
	X(cuCtxSynchronize, REQUIRED)    \
	X(cuLaunchKernel, REQUIRED)      \
	X(cuModuleGetFunction, REQUIRED) \
	X(cuModuleLoadData, REQUIRED)
#define TRIAL_FUNCTIONS(X)                                        \
	X(cuptiGetVersion, REQUIRED)                              \
	X(cuptiGetResultString, REQUIRED)                         \
	X(cuptiProfilerInitialize, REQUIRED)                      \
	X(cuptiDeviceGetChipName, REQUIRED)                       \
	X(cuptiRangeProfilerEnable, REQUIRED)                     \
	X(cuptiRangeProfilerDisable, REQUIRED)                    \
	X(cuptiRangeProfilerGetCounterDataSize, REQUIRED)         \
	X(cuptiRangeProfilerCounterDataImageInitialize, REQUIRED) \
	X(cuptiRangeProfilerSetConfig, REQUIRED)                  \
	X(cuptiRangeProfilerStart, REQUIRED)                      \
	X(cuptiRangeProfilerPushRange, REQUIRED)                  \
	X(cuptiRangeProfilerPopRange, REQUIRED)                   \
	X(cuptiRangeProfilerStop, REQUIRED)                       \
	X(cuptiRangeProfilerDecodeData, REQUIRED)

struct trial_api {
	DRIVER_FUNCTIONS(LIBRARY_MEMBER)
	TRIAL_FUNCTIONS(LIBRARY_MEMBER)
};

struct trial {
	struct trial_api api;
	CUfunction kernel;
	CUpti_RangeProfiler_Object *profiler;
	struct cupti_host host;
	uint8_t *image;
	size_t image_bytes;
};

static const char *counter = "sm__threads_launched.sum";

static bool load_kernel(struct trial *trial, GError **why)
{
	CUmodule module;
	CUresult result = trial->api.cuModuleLoadData(&module, KERNEL_PTX);

	if (!result)
		result = trial->api.cuModuleGetFunction(&trial->kernel, module, KERNEL_NAME);
	return !result ||
	       fail(why, "the driver cannot compile PTX, which replay needs too (CUDA error %d)",
		    result);
}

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

/* It goes through the catalogue as a session does. */
static bool plan(struct trial *trial, const char *library, const char *chip, GError **why)
{
	return cupti_host_open(&trial->host, library, chip, CUPTI_PROFILER_TYPE_RANGE_PROFILER,
			       why) &&
	       (cupti_host_lists(&trial->host, counter) ||
		fail(why, "CUPTI does not list %s for %s", counter, chip)) &&
	       cupti_host_plan(&trial->host, &counter, 1, why);
}

static CUptiResult create_image(struct trial *trial)
{
	CUPTI_PARAMETERS(CUpti_RangeProfiler_GetCounterDataSize_Params, size,
			 .pRangeProfilerObject = trial->profiler, .pMetricNames = &counter,
			 .numMetrics = 1, .maxNumOfRanges = 1, .maxNumRangeTreeNodes = 1);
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

/* If any of it fails, the counter shows that. */
static void launch(const struct trial *trial)
{
	const struct trial_api *api = &trial->api;
	CUPTI_PARAMETERS(CUpti_RangeProfiler_PushRange_Params, push,
			 .pRangeProfilerObject = trial->profiler, .pRangeName = KERNEL_NAME);
	CUPTI_PARAMETERS(CUpti_RangeProfiler_PopRange_Params, pop,
			 .pRangeProfilerObject = trial->profiler);
	uint32_t interface = 0;

	api->cuptiGetVersion(&interface);
	if (CUPTI_NEEDS_OUTER_RANGE(interface))
		api->cuptiRangeProfilerPushRange(&push);
	api->cuLaunchKernel(trial->kernel, 1, 1, 1, TRIAL_THREADS, 1, 1, 0, NULL, NULL, NULL);
	if (CUPTI_NEEDS_OUTER_RANGE(interface))
		api->cuptiRangeProfilerPopRange(&pop);
}

/* Only the start finds out that someone else has the hardware. */
static CUptiResult run_pass(const struct trial *trial)
{
	const struct trial_api *api = &trial->api;
	CUPTI_PARAMETERS(
		CUpti_RangeProfiler_SetConfig_Params, configuration,
		.pRangeProfilerObject = trial->profiler,
		.configSize = trial->host.configuration_bytes, .pConfig = trial->host.configuration,
		.counterDataImageSize = trial->image_bytes, .pCounterDataImage = trial->image,
		.range = CUPTI_AutoRange, .replayMode = CUPTI_UserReplay, .maxRangesPerPass = 1,
		.numNestingLevels = 1, .minNestingLevel = 1, .targetNestingLevel = 1);
	CUPTI_PARAMETERS(CUpti_RangeProfiler_Start_Params, start,
			 .pRangeProfilerObject = trial->profiler);
	CUPTI_PARAMETERS(CUpti_RangeProfiler_Stop_Params, stop,
			 .pRangeProfilerObject = trial->profiler);
	CUPTI_PARAMETERS(CUpti_RangeProfiler_DecodeData_Params, decode,
			 .pRangeProfilerObject = trial->profiler);
	CUptiResult result;

	if ((result = api->cuptiRangeProfilerSetConfig(&configuration)) ||
	    (result = api->cuptiRangeProfilerStart(&start)))
		return result;
	launch(trial);
	result = api->cuptiRangeProfilerStop(&stop);
	api->cuCtxSynchronize();
	return result ? result : api->cuptiRangeProfilerDecodeData(&decode);
}

static bool check_value(const struct trial *trial, GError **why)
{
	const struct counter_data data = { trial->image, trial->image_bytes, true };
	double threads = NAN;

	if (!cupti_host_evaluate(&trial->host, &data, 0, &counter, 1, &threads))
		return fail(why, "CUPTI gives no value for a trial kernel");
	return threads == TRIAL_THREADS ||
	       fail(why, "CUPTI counts %g of a trial kernel's %d threads", threads, TRIAL_THREADS);
}

static void trial_finish(struct trial *trial)
{
	CUPTI_PARAMETERS(CUpti_RangeProfiler_Disable_Params, disabling,
			 .pRangeProfilerObject = trial->profiler);

	if (trial->profiler)
		trial->api.cuptiRangeProfilerDisable(&disabling);
	cupti_host_close(&trial->host);
	g_free(trial->image);
}

CUptiResult counter_trial_run(const struct backend_setup *setup, CUcontext context, CUdevice device,
			      GError **why)
{
	const char *chip = NULL, *result_name = "an unknown error", *missing;
	struct trial trial = { 0 };

	if ((missing = LIBRARY_BIND(library_open(setup->driver_library), DRIVER_FUNCTIONS,
				    &trial.api)) ||
	    (missing = LIBRARY_BIND(cupti_library_open(setup->tools_library), TRIAL_FUNCTIONS,
				    &trial.api))) {
		failure_set(why, "the driver or CUPTI lacks %s", missing);
		return CUPTI_ERROR_NOT_COMPATIBLE;
	}

	CUptiResult result = enable(&trial, context, device, &chip);
	if (!result &&
	    (!load_kernel(&trial, why) || !plan(&trial, setup->tools_library, chip, why)))
		result = CUPTI_ERROR_NOT_COMPATIBLE;
	if (!result && !(result = create_image(&trial)) && !(result = run_pass(&trial)) &&
	    !check_value(&trial, why))
		result = CUPTI_ERROR_NOT_COMPATIBLE;
	if (result && !library_open(NVPERF_LIBRARY))
		failure_set(why, "%s " WHY_NO_NVPERF, setup->tools_library);
	if (result && !*why) {
		trial.api.cuptiGetResultString(result, &result_name);
		failure_set(why, "CUPTI refuses with %s", result_name);
	}
	trial_finish(&trial);
	return result;
}
