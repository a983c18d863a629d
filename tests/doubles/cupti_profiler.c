/*
 * CUPTI's range profiler over the driver double, with the habits that it shows on an H100: the pass
 * number, the capacity and the kind of range are fixed by the first start, automatic ranges fail on
 * a graph, and only one process has the counters until it disables them. Catalogue and pass plans
 * are the real CUPTI's.
 *
 * DOUBLE_CHIP          the chip, if not GH100
 * DOUBLE_CUPTI_12      if set, it is 12.8, whose automatic ranges need a pushed one around them
 * DOUBLE_COUNTER_LOCK  the file that stands for the counter hardware
 * DOUBLE_SLOW_INPUT    a kernel's input adds as many nanoseconds to its duration
 * DOUBLE_START_LOG     a file that gets the capacity at each first start
 * DOUBLE_REAL_PASSES   if set, a first pass has what the real plan puts there
 * DOUBLE_FAULT         privilege: counters are refused. admin_only: likewise, except to root.
 *                      extra_range: a launch goes unseen. slow_start: the first start takes 2 s.
 */
#include "tests/doubles/cupti_double.h"

#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "proto/support/cupti_parameters.h"
#include "tests/doubles/counter_image.h"

#define RANGES_MAX 1025

static struct profiler {
	CUpti_RangeProfiler_SetConfig_Params config;
	int hardware;
	size_t capacity;
	size_t pass;
	size_t passes;
	size_t count;
	bool has_user_ranges;
	bool is_in_range;
	bool has_failed;
	struct executed_kernel kernels[RANGES_MAX];
	CUcontext context;
} profilers[CONTEXTS_MAX];

/* The one that has been started. */
static struct profiler *running;
static bool has_started;

enum session_counting session_counting;

static struct profiler *use(CUpti_RangeProfiler_Object *object)
{
	return &profilers[tool_use(TOOL_RANGE_PROFILER, ((struct profiler *)object)->context)];
}

static void add_range(struct profiler *profiler, const struct executed_kernel *kernel)
{
	if (profiler->count < profiler->capacity)
		profiler->kernels[profiler->count++] = *kernel;
}

static void take_kernel(const struct executed_kernel *kernel)
{
	struct profiler *profiler = running;

	if (kernel->context != profiler->context)
		return;
	if (!profiler->has_user_ranges) {
		profiler->has_failed |= kernel->is_in_graph;
		if (session_counting ? session_counting == SESSION_ENABLED
				     : profiler->is_in_range || !getenv("DOUBLE_CUPTI_12"))
			add_range(profiler, kernel);
	} else if (profiler->is_in_range) {
		struct executed_kernel *sum = &profiler->kernels[profiler->count - 1];

		sum->threads += kernel->threads;
		sum->input += kernel->input;
		sum->has_touched_host |= kernel->has_touched_host;
	}
}

CUptiResult cuptiRangeProfilerPushRange(CUpti_RangeProfiler_PushRange_Params *pParams)
{
	struct profiler *profiler = use(pParams->pRangeProfilerObject);

	if (!(profiler->has_user_ranges || getenv("DOUBLE_CUPTI_12")) || !count_kernel ||
	    profiler->is_in_range)
		return CUPTI_ERROR_INVALID_OPERATION;
	if (profiler->has_user_ranges)
		add_range(profiler, &(struct executed_kernel){ 0 });
	profiler->is_in_range = true;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerPopRange(CUpti_RangeProfiler_PopRange_Params *pParams)
{
	struct profiler *profiler = use(pParams->pRangeProfilerObject);
	bool was_in_range = profiler->is_in_range;

	if (!profiler->has_user_ranges)
		queue_poll_context(profiler->context);
	profiler->is_in_range = false;
	return was_in_range ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_OPERATION;
}

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params *pParams)
{
	(void)pParams;
	return has_fault("privilege") || (has_fault("admin_only") && geteuid())
		       ? CUPTI_ERROR_INSUFFICIENT_PRIVILEGES
		       : CUPTI_SUCCESS;
}

const char *double_chip(void)
{
	const char *chip = getenv("DOUBLE_CHIP");

	return chip ? chip : "GH100";
}

CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params *pParams)
{
	pParams->pChipName = double_chip();
	return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerEnable(CUpti_RangeProfiler_Enable_Params *pParams)
{
	if (!tool_enable(TOOL_RANGE_PROFILER, pParams->ctx))
		return CUPTI_ERROR_INVALID_OPERATION;

	struct profiler *profiler = &profilers[context_index(pParams->ctx)];
	*profiler = (struct profiler){ .hardware = open_hardware(), .context = pParams->ctx };
	pParams->pRangeProfilerObject = (CUpti_RangeProfiler_Object *)profiler;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerDisable(CUpti_RangeProfiler_Disable_Params *pParams)
{
	struct profiler *profiler = use(pParams->pRangeProfilerObject);

	/* Returning real counters waits too, but a mere probe does not. */
	if (profiler->config.pCounterDataImage)
		queue_wait_for_context(profiler->context);
	tool_disable(TOOL_RANGE_PROFILER, profiler->context);
	if (running == profiler)
		count_kernel = NULL;
	close(profiler->hardware);
	return CUPTI_SUCCESS;
}

CUptiResult
cuptiRangeProfilerGetCounterDataSize(CUpti_RangeProfiler_GetCounterDataSize_Params *pParams)
{
	pParams->counterDataSize =
		sizeof(struct image) + pParams->maxNumOfRanges * sizeof(struct range);
	return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerCounterDataImageInitialize(
	CUpti_RangeProfiler_CounterDataImage_Initialize_Params *pParams)
{
	memset(pParams->pCounterData, 0, pParams->counterDataSize);
	return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerSetConfig(CUpti_RangeProfiler_SetConfig_Params *pParams)
{
	struct profiler *profiler = use(pParams->pRangeProfilerObject);
	CUPTI_PARAMETERS(CUpti_Profiler_Host_GetNumOfPasses_Params, plan,
			 .configImageSize = pParams->configSize,
			 .pConfigImage = (uint8_t *)pParams->pConfig);
	CUptiResult result =
		profiler->passes ? CUPTI_SUCCESS : cuptiProfilerHostGetNumOfPasses(&plan);

	profiler->config = *pParams;
	if (!profiler->passes)
		profiler->passes = plan.numOfPasses;
	return result;
}

CUptiResult cuptiRangeProfilerStart(CUpti_RangeProfiler_Start_Params *pParams)
{
	struct profiler *profiler = use(pParams->pRangeProfilerObject);

	if (flock(profiler->hardware, LOCK_EX | LOCK_NB))
		return CUPTI_ERROR_HARDWARE_BUSY;
	if (!profiler->capacity) {
		if (!has_started)
			tools_add_exit_handler();
		has_started = true;
		if (has_fault("slow_start"))
			sleep(2);
		log_number("DOUBLE_START_LOG", profiler->config.maxRangesPerPass, "\n");
		profiler->capacity = profiler->config.maxRangesPerPass;
		profiler->pass = profiler->config.passIndex;
		profiler->has_user_ranges = profiler->config.range == CUPTI_UserRange;
	}
	profiler->count = 0;
	running = profiler;
	count_kernel = take_kernel;
	/* It counts without a subscriber too. */
	if (!driver_observer.on_kernel)
		driver_observer.on_kernel = take_kernel;
	if (has_fault("extra_range"))
		add_range(profiler, &(struct executed_kernel){ 0 });
	return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerStop(CUpti_RangeProfiler_Stop_Params *pParams)
{
	struct profiler *profiler = use(pParams->pRangeProfilerObject);
	struct image *image = (struct image *)profiler->config.pCounterDataImage;
	size_t room =
		(profiler->config.counterDataImageSize - sizeof(*image)) / sizeof(struct range);

	/* Launches stay queued until here, but belong to the pass in which they were made. */
	queue_poll_context(profiler->context);
	count_kernel = NULL;
	for (size_t i = 0; i < profiler->count && i < room; i++) {
		const struct executed_kernel *kernel = &profiler->kernels[i];
		struct range *range = &image->ranges[i];

		if (i == image->count) {
			*range =
				(struct range){ kernel->threads, 0, profiler->passes, kernel->input,
						.has_touched_host = kernel->has_touched_host };
			image->count++;
		}
		range->passes |= 1ULL << profiler->pass;
		range->input_varied |= range->input != kernel->input;
	}
	profiler->pass = (profiler->pass + 1) % profiler->passes;
	pParams->isAllPassSubmitted = !profiler->pass;
	return profiler->has_failed ? CUPTI_ERROR_UNKNOWN : CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerDecodeData(CUpti_RangeProfiler_DecodeData_Params *pParams)
{
	use(pParams->pRangeProfilerObject);
	pParams->numOfRangeDropped = 0;
	return CUPTI_SUCCESS;
}

CUptiResult
cuptiRangeProfilerGetCounterDataInfo(CUpti_RangeProfiler_GetCounterDataInfo_Params *pParams)
{
	pParams->numTotalRanges = ((const struct image *)pParams->pCounterDataImage)->count;
	return CUPTI_SUCCESS;
}

/* Every unit comes twice, at 1 GHz. A thread reads 4 bytes, and a warp executes 12 instructions. */
static double value_of_sample(const char *name, const struct range *sample)
{
	const double tracing_instructions = 8;
	double unit_peak = strstr(name, "__cycles_") ? 1 : 64;

	if (strstr(name, ".peak_sustained"))
		return strstr(name, ".sum.") ? 2 * unit_peak : unit_peak;
	if (strstr(name, ".per_second"))
		return 1e9;
	if (strstr(name, ".pct_of_peak_"))
		return 50 * sample->busy_ns / (double)(sample->end_ns - sample->start_ns);
	/* As on an H200, taking a sample keeps the device a little busy. */
	if (strstr(name, "gr__cycles_active"))
		return 2 * (sample->busy_ns > 300 ? sample->busy_ns : 300);
	if (strstr(name, "__cycles_active"))
		return 2 * sample->busy_ns;
	if (strstr(name, "__warps_active"))
		return 2 * 16 * sample->busy_ns;
	if (strstr(name, "__inst_executed"))
		return (12 + tracing_instructions) * sample->burst_threads / 32;
	return strstr(name, "dram__bytes") && !strstr(name, "write") ? 4 * sample->burst_threads
								     : 0;
}

/* The first pass has the duration and the threads. Instructions stand for the kernel's input. */
static double value_of(const char *name, const struct range *range)
{
	bool has_real_passes = getenv("DOUBLE_REAL_PASSES");

	if (range->end_ns)
		return value_of_sample(name, range);
	if (!(range->passes & 1))
		return NAN;
	if (!strcmp(name, "gpu__time_duration.sum"))
		return (double)(BASE_DURATION_NS + range->threads +
				(getenv("DOUBLE_SLOW_INPUT") ? range->input : 0));
	if (!strcmp(name, "gr__cycles_active.sum") && !range->threads)
		return 0;
	if (!strcmp(name, "sm__threads_launched.sum"))
		return (double)range->threads;
	if (strstr(name, "aperture_sysmem"))
		return !has_real_passes || first_pass_has(name) ? (double)range->has_touched_host
								: NAN;
	if (range->passes != (1ULL << range->planned_passes) - 1 &&
	    !(has_real_passes && first_pass_has(name)))
		return NAN;
	if (!strcmp(name, "smsp__inst_executed.sum") || strstr(name, "sm__inst_executed_realtime"))
		return range->input_varied ? -1.0 : range->input;
	return 2;
}

CUptiResult
cuptiProfilerHostEvaluateToGpuValues(CUpti_Profiler_Host_EvaluateToGpuValues_Params *pParams)
{
	const struct image *image = (const struct image *)pParams->pCounterDataImage;

	if (pParams->rangeIndex >= image->count)
		return CUPTI_ERROR_INVALID_PARAMETER;
	for (size_t i = 0; i < pParams->numMetrics; i++)
		pParams->pMetricValues[i] =
			value_of(pParams->ppMetricNames[i], &image->ranges[pParams->rangeIndex]);
	return CUPTI_SUCCESS;
}
