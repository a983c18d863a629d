/* The program's own process reads the counters, through CUPTI's range profiler. */
#include <stdio.h>

#include "agent/base/threads.h"
#include "agent/cuda/counters/route.h"
#include "agent/link/link.h"
#include "proto/support/counters_busy.h"
#include "proto/support/cupti_parameters.h"
#include "proto/support/pages.h"

/* The full set takes 2 MiB a launch on an H100, and a window holds 256 launches by default. */
#define IMAGE_TARGET_BYTES (512UL << 20)

static enum reason explain(CUptiResult result, char refusal[REFUSAL_BYTES])
{
	if (result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES)
		snprintf(refusal, REFUSAL_BYTES,
			 "the driver keeps counters for administrators (an administrator can load "
			 "it with NVreg_RestrictProfilingToAdminUsers=0)");
	else if (result == CUPTI_ERROR_HARDWARE_BUSY)
		snprintf(refusal, REFUSAL_BYTES, "%s",
			 link_counter_keeper() ? link_counter_keeper() : WHY_BUSY);
	else
		snprintf(refusal, REFUSAL_BYTES, "the driver refused counters with %s",
			 api_result_name(result));
	return REASON_COUNTERS_REFUSED;
}

static CUptiResult enable(CUcontext context, CUpti_RangeProfiler_Object **profiler)
{
	CUPTI_PARAMETERS(CUpti_RangeProfiler_Enable_Params, parameters, .ctx = context);
	CUptiResult result = api.cuptiRangeProfilerEnable(&parameters);

	*profiler = result ? NULL : parameters.pRangeProfilerObject;
	return result;
}

static void disable(CUpti_RangeProfiler_Object *profiler)
{
	CUPTI_PARAMETERS(CUpti_RangeProfiler_Disable_Params, parameters,
			 .pRangeProfilerObject = profiler);

	if (profiler)
		api.cuptiRangeProfilerDisable(&parameters);
}

void range_profiler_probe(CUcontext context, CUdevice device, const char **chip,
			  char refusal[REFUSAL_BYTES])
{
	CUPTI_PARAMETERS(CUpti_Profiler_Initialize_Params, start, .pPriv = NULL);
	CUPTI_PARAMETERS(CUpti_Device_GetChipName_Params, name, .deviceIndex = device);
	CUpti_RangeProfiler_Object *profiler;
	CUptiResult result;

	if (!(result = api.cuptiProfilerInitialize(&start)) &&
	    !(result = api.cuptiDeviceGetChipName(&name))) {
		*chip = name.pChipName;
		result = enable(context, &profiler);
		disable(profiler);
	}
	if (result)
		explain(result, refusal);
}

static CUptiResult image_create(struct counters *counters, struct counter_image *image,
				unsigned launch_count)
{
	const Acu__DevicePlan *plan = counters->setup.plan;
	CUPTI_PARAMETERS(CUpti_RangeProfiler_GetCounterDataSize_Params, size,
			 .pRangeProfilerObject = counters->profiler,
			 .pMetricNames = (const char **)plan->counters,
			 .numMetrics = plan->n_counters, .maxNumOfRanges = launch_count,
			 .maxNumRangeTreeNodes = launch_count);
	CUptiResult result = api.cuptiRangeProfilerGetCounterDataSize(&size);

	if (result)
		return result;
	*image = (struct counter_image){ pages_allocate(size.counterDataSize),
					 size.counterDataSize };
	if (!image->bytes)
		return CUPTI_ERROR_OUT_OF_MEMORY;

	CUPTI_PARAMETERS(CUpti_RangeProfiler_CounterDataImage_Initialize_Params, blank,
			 .pRangeProfilerObject = counters->profiler, .counterDataSize = image->size,
			 .pCounterData = image->bytes);
	return api.cuptiRangeProfilerCounterDataImageInitialize(&blank);
}

/* CUPTI fixes the capacity at the first start, but takes another image until the first stop. */
static CUptiResult configure(struct counters *counters, const struct counter_image *image)
{
	const ProtobufCBinaryData *plan = &counters->setup.plan->configuration;
	CUPTI_PARAMETERS(CUpti_RangeProfiler_SetConfig_Params, parameters,
			 .pRangeProfilerObject = counters->profiler, .configSize = plan->len,
			 .pConfig = plan->data, .counterDataImageSize = image->size,
			 .pCounterDataImage = image->bytes,
			 .range = counters->setup.counted == COUNT_USER_RANGES ? CUPTI_UserRange
									       : CUPTI_AutoRange,
			 .passIndex = counters->next_pass, .replayMode = CUPTI_UserReplay,
			 .maxRangesPerPass = counters->capacity + SPARE_RANGES,
			 .numNestingLevels = 1, .minNestingLevel = 1, .targetNestingLevel = 1);

	return api.cuptiRangeProfilerSetConfig(&parameters);
}

static CUptiResult start(struct counters *counters)
{
	CUPTI_PARAMETERS(CUpti_RangeProfiler_Start_Params, parameters,
			 .pRangeProfilerObject = counters->profiler);

	return api.cuptiRangeProfilerStart(&parameters);
}

static bool push(struct counters *counters, unsigned index)
{
	char name[sizeof("4294967295")];
	CUPTI_PARAMETERS(CUpti_RangeProfiler_PushRange_Params, parameters,
			 .pRangeProfilerObject = counters->profiler, .pRangeName = name);

	snprintf(name, sizeof(name), "%u", index);
	return !api.cuptiRangeProfilerPushRange(&parameters);
}

static bool pop(struct counters *counters)
{
	CUPTI_PARAMETERS(CUpti_RangeProfiler_PopRange_Params, parameters,
			 .pRangeProfilerObject = counters->profiler);

	return !api.cuptiRangeProfilerPopRange(&parameters);
}

static bool needs_outer_range(const struct counters *counters)
{
	return counters->setup.counted == COUNT_KERNELS && CUPTI_NEEDS_OUTER_RANGE(api.version);
}

static bool stop(struct counters *counters)
{
	CUPTI_PARAMETERS(CUpti_RangeProfiler_Stop_Params, parameters,
			 .pRangeProfilerObject = counters->profiler);
	bool is_stopped = !api.cuptiRangeProfilerStop(&parameters);

	return !api.cuCtxSynchronize() && is_stopped;
}

static bool start_pass(struct counters *counters)
{
	if (start(counters))
		return false;
	if (!needs_outer_range(counters) || push(counters, 0))
		return true;
	stop(counters);
	return false;
}

static bool stop_pass(struct counters *counters, bool is_first, unsigned launch_count)
{
	bool is_popped = !needs_outer_range(counters) || pop(counters);
	bool has_image = !is_first ||
			 (!image_create(counters, &counters->image, launch_count + SPARE_RANGES) &&
			  !configure(counters, &counters->image));

	return stop(counters) && is_popped && has_image;
}

static bool stop_empty_pass(struct counters *counters)
{
	bool has_ended = stop(counters);

	route_advance_pass(counters);
	return has_ended;
}

/* The first start clears CUPTI's buffers, whose writes would be charged to the next launch. */
static enum reason warm_up(struct counters *counters)
{
	/* A foreign monitor never lets go, so it is waited for only once. */
	int64_t deadline =
		clock_now_ns() + (counters->was_busy || link_counter_keeper() ? 0 : BUSY_WAIT_NS);
	CUptiResult result = configure(counters, &counters->placeholder);

	while (!result && (result = start(counters)) == CUPTI_ERROR_HARDWARE_BUSY &&
	       clock_now_ns() < deadline) {
		clock_sleep_ns(BUSY_POLL_NS);
		disable(counters->profiler);
		result = enable(counters->context->handle, &counters->profiler);
		if (!result)
			result = configure(counters, &counters->placeholder);
	}
	counters->was_busy = result == CUPTI_ERROR_HARDWARE_BUSY;
	if (result)
		return explain(result, counters->refusal);
	return stop_empty_pass(counters) ? NO_REASON : REASON_START_FAILED;
}

static CUptiResult enable_and_fit_capacity(struct counters *counters)
{
	CUptiResult result;

	if ((result = enable(counters->context->handle, &counters->profiler)) ||
	    (result = image_create(counters, &counters->placeholder, 1)))
		return result;

	size_t fitting = IMAGE_TARGET_BYTES / counters->placeholder.size + 1;
	if (fitting < counters->capacity)
		counters->capacity = fitting;
	return CUPTI_SUCCESS;
}

bool range_profiler_create_image(struct counters *counters)
{
	counter_image_free(&counters->image);

	bool is_created =
		!enable_and_fit_capacity(counters) &&
		!image_create(counters, &counters->image, counters->capacity + SPARE_RANGES);
	disable(counters->profiler);
	counters->profiler = NULL;
	counter_image_free(&counters->placeholder);
	return is_created;
}

static enum reason enable_and_warm_up(struct counters *counters)
{
	const Acu__DevicePlan *plan = counters->setup.plan;
	CUptiResult result = enable_and_fit_capacity(counters);

	if (result)
		return explain(result, counters->refusal);
	/*
	 * CUPTI goes through the passes in a circle, and takes a place in it only at its first
	 * start. So the pass which warms up is the one before the first that is wanted.
	 */
	counters->next_pass = (counters->next_pass + plan->passes - 1) % plan->passes;
	return warm_up(counters);
}

static enum reason start_up(struct counters *counters)
{
	struct thread_name own = threads_claim_new();
	enum reason why = enable_and_warm_up(counters);
	threads_stop_claiming(own);
	return why;
}

static void shut_down(struct counters *counters, bool is_entered)
{
	if (is_entered)
		disable(counters->profiler);
	counter_image_free(&counters->placeholder);
	counter_image_free(&counters->image);
	counters->profiler = NULL;
}

static bool decode(struct counters *counters)
{
	CUPTI_PARAMETERS(CUpti_RangeProfiler_DecodeData_Params, parameters,
			 .pRangeProfilerObject = counters->profiler);

	return !api.cuptiRangeProfilerDecodeData(&parameters) && !parameters.numOfRangeDropped;
}

static bool rewind_to(struct counters *counters, unsigned pass)
{
	if (counters->image.bytes)
		decode(counters);

	bool is_ready = !configure(counters, &counters->placeholder);
	counter_image_free(&counters->image);
	while (is_ready && counters->next_pass != pass)
		is_ready = !start(counters) && stop_empty_pass(counters);
	return is_ready;
}

static bool push_range(struct counters *counters, unsigned index)
{
	return !api.cuCtxSynchronize() && push(counters, index);
}

static bool pop_range(struct counters *counters)
{
	bool has_finished = !api.cuCtxSynchronize();

	return pop(counters) && has_finished;
}

bool range_profiler_image_holds(const struct counter_image *image, unsigned launch_count)
{
	CUPTI_PARAMETERS(CUpti_RangeProfiler_GetCounterDataInfo_Params, info,
			 .pCounterDataImage = image->bytes, .counterDataImageSize = image->size);

	return !api.cuptiRangeProfilerGetCounterDataInfo(&info) &&
	       info.numTotalRanges == launch_count;
}

static bool decode_and_check(struct counters *counters, unsigned launch_count)
{
	return decode(counters) && range_profiler_image_holds(&counters->image, launch_count);
}

const struct route range_profiler_route = {
	.start_up = start_up,
	.shut_down = shut_down,
	.rewind_to = rewind_to,
	.start_pass = start_pass,
	.stop_pass = stop_pass,
	.push_range = push_range,
	.pop_range = pop_range,
	.decode = decode_and_check,
};
