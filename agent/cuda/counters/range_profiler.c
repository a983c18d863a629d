/* The program's own process reads the counters, through CUPTI's range profiler. */
#include <stdio.h>

#include "agent/base/threads.h"
#include "agent/cuda/counters/route.h"
#include "proto/support/counters_busy.h"
#include "proto/support/cupti_parameters.h"
#include "proto/support/pages.h"

/* The full set takes 2 MiB a launch on an H100, and a window holds 256 launches by default. */
#define IMAGE_TARGET_BYTES (512UL << 20)
#define EXPLAINED_RESULTS 64
#define EXPLANATION_BYTES 128

struct image {
	uint8_t *bytes;
	size_t size;
};

static struct hold *hold;

static struct {
	CUpti_RangeProfiler_Object *profiler;
	/* Stands in during the first pass, before the real image can be sized. */
	struct image placeholder;
	struct image image;
} held;

static const char *explain(CUptiResult result)
{
	static char explanations[EXPLAINED_RESULTS][EXPLANATION_BYTES];

	if (result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES)
		return "the driver keeps counters for administrators (an administrator can load it "
		       "with NVreg_RestrictProfilingToAdminUsers=0)";
	if (result == CUPTI_ERROR_HARDWARE_BUSY)
		return WHY_BUSY;

	char *text = explanations[result < EXPLAINED_RESULTS ? result : 0];
	snprintf(text, EXPLANATION_BYTES, "the driver refused counters with %s",
		 api_result_name(result));
	return text;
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

const char *context_route_probe(CUcontext context, CUdevice device, const char **chip)
{
	CUPTI_PARAMETERS(CUpti_Profiler_Initialize_Params, start, .pPriv = NULL);
	CUPTI_PARAMETERS(CUpti_Device_GetChipName_Params, name, .deviceIndex = device);
	CUpti_RangeProfiler_Object *profiler;
	CUptiResult result;

	if (api_why_no_replay())
		return api_why_no_replay();
	if ((result = api.cuptiProfilerInitialize(&start)) ||
	    (result = api.cuptiDeviceGetChipName(&name)))
		return explain(result);
	*chip = name.pChipName;
	result = enable(context, &profiler);
	disable(profiler);
	return result ? explain(result) : NULL;
}

static void image_free(struct image *image)
{
	pages_free(image->bytes, image->size);
	*image = (struct image){ 0 };
}

static CUptiResult image_create(struct image *image, unsigned launch_count)
{
	const Acu__DevicePlan *plan = hold->context->device->plan;
	CUPTI_PARAMETERS(CUpti_RangeProfiler_GetCounterDataSize_Params, size,
			 .pRangeProfilerObject = held.profiler,
			 .pMetricNames = (const char **)plan->counters,
			 .numMetrics = plan->n_counters, .maxNumOfRanges = launch_count,
			 .maxNumRangeTreeNodes = launch_count);
	CUptiResult result = api.cuptiRangeProfilerGetCounterDataSize(&size);

	if (result)
		return result;
	*image = (struct image){ pages_allocate(size.counterDataSize), size.counterDataSize };
	if (!image->bytes)
		return CUPTI_ERROR_OUT_OF_MEMORY;

	CUPTI_PARAMETERS(CUpti_RangeProfiler_CounterDataImage_Initialize_Params, blank,
			 .pRangeProfilerObject = held.profiler, .counterDataSize = image->size,
			 .pCounterData = image->bytes);
	return api.cuptiRangeProfilerCounterDataImageInitialize(&blank);
}

/* CUPTI fixes the capacity at the first start, but takes another image until the first stop. */
static CUptiResult configure(const struct image *image)
{
	const ProtobufCBinaryData *plan = &hold->context->device->plan->configuration;
	CUPTI_PARAMETERS(CUpti_RangeProfiler_SetConfig_Params, parameters,
			 .pRangeProfilerObject = held.profiler, .configSize = plan->len,
			 .pConfig = plan->data, .counterDataImageSize = image->size,
			 .pCounterDataImage = image->bytes,
			 .range = hold->counted == COUNT_SPANS ? CUPTI_UserRange : CUPTI_AutoRange,
			 .passIndex = hold->next_pass, .replayMode = CUPTI_UserReplay,
			 .maxRangesPerPass = hold->capacity, .numNestingLevels = 1,
			 .minNestingLevel = 1, .targetNestingLevel = 1);

	return api.cuptiRangeProfilerSetConfig(&parameters);
}

static CUptiResult start(void)
{
	CUPTI_PARAMETERS(CUpti_RangeProfiler_Start_Params, parameters,
			 .pRangeProfilerObject = held.profiler);

	return api.cuptiRangeProfilerStart(&parameters);
}

static bool start_pass(void)
{
	return !start();
}

static bool stop_pass(bool is_first, unsigned launch_count)
{
	CUPTI_PARAMETERS(CUpti_RangeProfiler_Stop_Params, parameters,
			 .pRangeProfilerObject = held.profiler);
	/* The spare range shows a launch that we did not see, which would shift all later ones. */
	bool has_image = !is_first ||
			 (!image_create(&held.image, launch_count + 1) && !configure(&held.image));
	bool stopped = !api.cuptiRangeProfilerStop(&parameters);

	return !api.cuCtxSynchronize() && stopped && has_image;
}

/* The first start clears CUPTI's buffers, and a launch after it would be charged for those writes.
 */
static const char *warm_up(void)
{
	static bool was_busy;
	/* A foreign monitor never lets go, so it is waited for only once. */
	int64_t deadline = clock_now_ns() + (was_busy ? 0 : BUSY_WAIT_NS);
	CUptiResult result = configure(&held.placeholder);

	while (!result && (result = start()) == CUPTI_ERROR_HARDWARE_BUSY &&
	       clock_now_ns() < deadline) {
		clock_sleep_ns(BUSY_POLL_NS);
		disable(held.profiler);
		result = enable(hold->context->handle, &held.profiler);
		if (!result)
			result = configure(&held.placeholder);
	}
	was_busy = result == CUPTI_ERROR_HARDWARE_BUSY;
	if (result)
		return explain(result);
	return counters_stop_pass() ? NULL : "the GPU failed as the counters started";
}

static const char *enable_and_warm_up(void)
{
	const Acu__DevicePlan *plan = hold->context->device->plan;
	CUptiResult result;

	if ((result = enable(hold->context->handle, &held.profiler)) ||
	    (result = image_create(&held.placeholder, 1)))
		return explain(result);

	size_t fitting = IMAGE_TARGET_BYTES / held.placeholder.size + 1;
	if (fitting < hold->capacity)
		hold->capacity = fitting;
	/*
	 * CUPTI goes through the passes in a circle, and takes a place in it only at its first
	 * start. So the pass which warms up is the one before the first that is wanted.
	 */
	hold->next_pass = (hold->next_pass + plan->passes - 1) % plan->passes;
	return warm_up();
}

static const char *start_up(struct hold *new_hold)
{
	struct thread_name own = threads_claim_new();

	hold = new_hold;

	const char *why = enable_and_warm_up();
	threads_stop_claiming(own);
	return why;
}

static void shut_down(bool is_entered)
{
	if (is_entered)
		disable(held.profiler);
	image_free(&held.placeholder);
	image_free(&held.image);
	held.profiler = NULL;
}

static bool decode(void)
{
	CUPTI_PARAMETERS(CUpti_RangeProfiler_DecodeData_Params, parameters,
			 .pRangeProfilerObject = held.profiler);

	return !api.cuptiRangeProfilerDecodeData(&parameters) && !parameters.numOfRangeDropped;
}

static bool rewind_to(unsigned pass)
{
	if (held.image.bytes)
		decode();

	bool is_ready = !configure(&held.placeholder);
	image_free(&held.image);
	while (is_ready && hold->next_pass != pass)
		is_ready = counters_start_pass() && counters_stop_pass();
	return is_ready;
}

static bool begin_span(unsigned index)
{
	char name[sizeof("4294967295")];
	CUPTI_PARAMETERS(CUpti_RangeProfiler_PushRange_Params, parameters,
			 .pRangeProfilerObject = held.profiler, .pRangeName = name);

	snprintf(name, sizeof(name), "%u", index);
	return !api.cuCtxSynchronize() && !api.cuptiRangeProfilerPushRange(&parameters);
}

static bool end_span(void)
{
	CUPTI_PARAMETERS(CUpti_RangeProfiler_PopRange_Params, parameters,
			 .pRangeProfilerObject = held.profiler);
	bool has_finished = !api.cuCtxSynchronize();

	return !api.cuptiRangeProfilerPopRange(&parameters) && has_finished;
}

static const uint8_t *read_image(unsigned launch_count, size_t *size)
{
	CUPTI_PARAMETERS(CUpti_RangeProfiler_GetCounterDataInfo_Params, info,
			 .pCounterDataImage = held.image.bytes,
			 .counterDataImageSize = held.image.size);

	*size = held.image.size;
	return decode() && !api.cuptiRangeProfilerGetCounterDataInfo(&info) &&
			       info.numTotalRanges == launch_count
		       ? held.image.bytes
		       : NULL;
}

const struct route context_route = {
	.start_up = start_up,
	.shut_down = shut_down,
	.rewind_to = rewind_to,
	.start_pass = start_pass,
	.stop_pass = stop_pass,
	.begin_span = begin_span,
	.end_span = end_span,
	.read = read_image,
};
