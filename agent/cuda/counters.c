#include "agent/cuda/counters.h"

#include <stdio.h>

#include "agent/cuda/sweep.h"
#include "agent/link.h"
#include "agent/threads.h"
#include "proto/protocol.h"
#include "proto/support/clock.h"
#include "proto/support/cupti_parameters.h"
#include "proto/support/pages.h"

#define IMAGE_TARGET_BYTES (256UL << 20)
/* After a refusal, launches are only timed for this long, so that each does not pay for a try. */
#define RETRY_NS (2 * NS_PER_SECOND)
#define BUSY_WAIT_NS (3 * NS_PER_SECOND)
#define BUSY_POLL_NS (50 * NS_PER_MS)
#define EXPLAINED_RESULTS 64
#define EXPLANATION_BYTES 128

struct image {
	uint8_t *bytes;
	size_t size;
};

static struct {
	struct context *context;
	CUpti_RangeProfiler_Object *profiler;
	enum counted counted;
	unsigned capacity;
	int64_t since_ns;
	/* CUPTI goes through the passes in a circle, and takes a place in it only at its first
	 * start. */
	unsigned next_pass;
	/* Stands in during the first pass, before the real image can be sized. */
	struct image placeholder;
	struct image image;
} held;

static struct {
	const char *why;
	int64_t until_ns;
} refusal;

static const char *explain(CUptiResult result)
{
	static char explanations[EXPLAINED_RESULTS][EXPLANATION_BYTES];

	if (result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES)
		return "the driver keeps counters for administrators (an administrator can load it "
		       "with NVreg_RestrictProfilingToAdminUsers=0)";
	if (result == CUPTI_ERROR_HARDWARE_BUSY)
		return "another profiler or monitor, such as DCGM, holds the counters";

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

const char *counters_probe(CUcontext context, CUdevice device, const char **chip)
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
	const Acu__DevicePlan *plan = held.context->device->plan;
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
	const ProtobufCBinaryData *plan = &held.context->device->plan->configuration;
	CUPTI_PARAMETERS(CUpti_RangeProfiler_SetConfig_Params, parameters,
			 .pRangeProfilerObject = held.profiler, .configSize = plan->len,
			 .pConfig = plan->data, .counterDataImageSize = image->size,
			 .pCounterDataImage = image->bytes,
			 .range = held.counted == COUNT_SPANS ? CUPTI_UserRange : CUPTI_AutoRange,
			 .passIndex = held.next_pass, .replayMode = CUPTI_UserReplay,
			 .maxRangesPerPass = held.capacity, .numNestingLevels = 1,
			 .minNestingLevel = 1, .targetNestingLevel = 1);

	return api.cuptiRangeProfilerSetConfig(&parameters);
}

static const char *refuse(const char *why)
{
	counters_release();
	refusal.why = why;
	refusal.until_ns = clock_now_ns() + RETRY_NS;
	return why;
}

static CUptiResult start(void)
{
	CUPTI_PARAMETERS(CUpti_RangeProfiler_Start_Params, parameters,
			 .pRangeProfilerObject = held.profiler);

	return api.cuptiRangeProfilerStart(&parameters);
}

/* The first start clears CUPTI's buffers, and a launch after it would be charged for those writes.
 */
static const char *warm_up(void)
{
	static bool was_busy;
	/* A killed process gives up its lease sooner than the counters. A monitor never does. */
	int64_t deadline = clock_now_ns() + (was_busy ? 0 : BUSY_WAIT_NS);
	CUptiResult result = configure(&held.placeholder);

	while (!result && (result = start()) == CUPTI_ERROR_HARDWARE_BUSY &&
	       clock_now_ns() < deadline) {
		clock_sleep_ns(BUSY_POLL_NS);
		disable(held.profiler);
		result = enable(held.context->handle, &held.profiler);
		if (!result)
			result = configure(&held.placeholder);
	}
	was_busy = result == CUPTI_ERROR_HARDWARE_BUSY;
	if (result)
		return refuse(explain(result));
	return counters_stop_pass() ? NULL : refuse("the GPU failed as the counters started");
}

static const char *start_up(unsigned window_size)
{
	CUptiResult result;

	if ((result = enable(held.context->handle, &held.profiler)) ||
	    (result = image_create(&held.placeholder, 1)))
		return refuse(explain(result));

	size_t fitting = IMAGE_TARGET_BYTES / held.placeholder.size + 1;
	held.capacity = fitting < window_size ? fitting : window_size;
	return warm_up();
}

const char *counters_acquire(struct context *context, enum counted counted, unsigned window_size)
{
	const Acu__DevicePlan *plan = context->device->plan;

	if (held.context == context && held.counted == counted)
		return NULL;
	counters_release();
	if (clock_now_ns() < refusal.until_ns)
		return refusal.why;
	if (!link_call_acknowledged(AGENT_MESSAGE(LEASE_DEVICE, lease_device, plan->device), NULL))
		return refuse("another process kept the counters for too long");

	held.context = context;
	held.counted = counted;
	held.since_ns = clock_now_ns();
	/* So that the pass which warms up is the one before the first that is wanted. */
	held.next_pass = (plan->pass + plan->passes - 1) % plan->passes;

	struct thread_name own = threads_claim_new();
	const char *why = start_up(window_size);
	threads_stop_claiming(own);
	return why;
}

void counters_release(void)
{
	Acu__Empty empty = ACU__EMPTY__INIT;

	if (!held.context)
		return;
	if (context_enter(held.context->handle)) {
		disable(held.profiler);
		sweep_release();
		context_leave();
	}
	image_free(&held.placeholder);
	image_free(&held.image);
	held.context = NULL;
	held.profiler = NULL;
	link_send(AGENT_MESSAGE(LEASE_RELEASE, lease_release, &empty));
}

const struct context *counters_holder(void)
{
	return held.context;
}

int64_t counters_held_since_ns(void)
{
	return held.since_ns;
}

unsigned counters_capacity(void)
{
	return held.capacity;
}

unsigned counters_next_pass(void)
{
	return held.next_pass;
}

static bool decode(void)
{
	CUPTI_PARAMETERS(CUpti_RangeProfiler_DecodeData_Params, parameters,
			 .pRangeProfilerObject = held.profiler);

	return !api.cuptiRangeProfilerDecodeData(&parameters) && !parameters.numOfRangeDropped;
}

bool counters_rewind_to(unsigned pass)
{
	if (held.image.bytes)
		decode();

	bool is_ready = !configure(&held.placeholder);
	image_free(&held.image);
	while (is_ready && held.next_pass != pass)
		is_ready = counters_start_pass() && counters_stop_pass();
	return is_ready;
}

bool counters_stop_first_pass(unsigned launch_count)
{
	/* The spare range shows a launch that we did not see, which would shift all later ones. */
	bool has_image = !image_create(&held.image, launch_count + 1) && !configure(&held.image);

	return counters_stop_pass() && has_image;
}

bool counters_start_pass(void)
{
	return !start();
}

bool counters_stop_pass(void)
{
	CUPTI_PARAMETERS(CUpti_RangeProfiler_Stop_Params, parameters,
			 .pRangeProfilerObject = held.profiler);
	bool stopped = !api.cuptiRangeProfilerStop(&parameters);

	held.next_pass = (held.next_pass + 1) % held.context->device->plan->passes;
	return !api.cuCtxSynchronize() && stopped;
}

bool counters_begin_span(unsigned index)
{
	char name[sizeof("4294967295")];
	CUPTI_PARAMETERS(CUpti_RangeProfiler_PushRange_Params, parameters,
			 .pRangeProfilerObject = held.profiler, .pRangeName = name);

	snprintf(name, sizeof(name), "%u", index);
	return !api.cuCtxSynchronize() && !api.cuptiRangeProfilerPushRange(&parameters);
}

bool counters_end_span(void)
{
	CUPTI_PARAMETERS(CUpti_RangeProfiler_PopRange_Params, parameters,
			 .pRangeProfilerObject = held.profiler);
	bool has_finished = !api.cuCtxSynchronize();

	return !api.cuptiRangeProfilerPopRange(&parameters) && has_finished;
}

bool counters_send(unsigned launch_count)
{
	CUPTI_PARAMETERS(CUpti_RangeProfiler_GetCounterDataInfo_Params, info,
			 .pCounterDataImage = held.image.bytes,
			 .counterDataImageSize = held.image.size);
	Acu__CounterChunk chunk = ACU__COUNTER_CHUNK__INIT;

	if (!decode() || api.cuptiRangeProfilerGetCounterDataInfo(&info) ||
	    info.numTotalRanges != launch_count)
		return false;
	chunk.image_bytes = held.image.size;
	for (size_t sent = 0; sent < held.image.size; sent += chunk.data.len) {
		size_t left = held.image.size - sent;

		chunk.data.data = held.image.bytes + sent;
		chunk.data.len = left < COUNTER_CHUNK_BYTES ? left : COUNTER_CHUNK_BYTES;
		if (!link_send(AGENT_MESSAGE(COUNTERS, counters, &chunk)))
			return false;
	}
	return true;
}
