/*
 * The program's own process reads the counters of chosen kernels, through CUPTI's older profiling
 * interface. Unlike the range profiler, that lets other kernels of a pass run uncounted. A session
 * is bound to its image, so it serves one round of the passes.
 */
#include "agent/base/threads.h"
#include "agent/cuda/counters/route.h"
#include "proto/support/cupti_parameters.h"
#include "proto/support/pages.h"

static bool scratch_create(struct counters *counters)
{
	const struct counter_image *image = &counters->image;
	CUPTI_PARAMETERS(CUpti_Profiler_CounterDataImage_CalculateScratchBufferSize_Params, size,
			 .counterDataImageSize = image->size, .pCounterDataImage = image->bytes);

	if (api.cuptiProfilerCounterDataImageCalculateScratchBufferSize(&size))
		return false;
	counters->scratch =
		(struct counter_image){ pages_allocate(size.counterDataScratchBufferSize),
					size.counterDataScratchBufferSize };

	CUPTI_PARAMETERS(CUpti_Profiler_CounterDataImage_InitializeScratchBuffer_Params, blank,
			 .counterDataImageSize = image->size, .pCounterDataImage = image->bytes,
			 .counterDataScratchBufferSize = counters->scratch.size,
			 .pCounterDataScratchBuffer = counters->scratch.bytes);
	return counters->scratch.bytes &&
	       !api.cuptiProfilerCounterDataImageInitializeScratchBuffer(&blank);
}

static bool begin_session(struct counters *counters)
{
	const ProtobufCBinaryData *plan = &counters->setup.plan->configuration;
	size_t most = counters->capacity + SPARE_RANGES;
	CUPTI_PARAMETERS(CUpti_Profiler_BeginSession_Params, session,
			 .ctx = counters->context->handle,
			 .counterDataImageSize = counters->image.size,
			 .pCounterDataImage = counters->image.bytes,
			 .counterDataScratchBufferSize = counters->scratch.size,
			 .pCounterDataScratchBuffer = counters->scratch.bytes,
			 .range = CUPTI_AutoRange, .replayMode = CUPTI_UserReplay,
			 .maxRangesPerPass = most, .maxLaunchesPerPass = most);
	CUPTI_PARAMETERS(CUpti_Profiler_SetConfig_Params, config, .ctx = counters->context->handle,
			 .pConfig = plan->data, .configSize = plan->len, .minNestingLevel = 1,
			 .numNestingLevels = 1, .targetNestingLevel = 1);

	counters->has_session = !api.cuptiProfilerBeginSession(&session);
	return counters->has_session && !api.cuptiProfilerSetConfig(&config);
}

static void end_session(struct counters *counters, bool is_entered)
{
	CUPTI_PARAMETERS(CUpti_Profiler_UnsetConfig_Params, config,
			 .ctx = counters->context->handle);
	CUPTI_PARAMETERS(CUpti_Profiler_EndSession_Params, session,
			 .ctx = counters->context->handle);

	if (counters->has_session && is_entered) {
		api.cuptiProfilerUnsetConfig(&config);
		api.cuptiProfilerEndSession(&session);
	}
	counters->has_session = false;
	counter_image_free(&counters->scratch);
}

static enum reason start_up(struct counters *counters)
{
	struct thread_name own = threads_claim_new();
	bool has_begun = range_profiler_create_image(counters) && scratch_create(counters) &&
			 begin_session(counters);

	threads_stop_claiming(own);
	return has_begun ? NO_REASON : REASON_START_FAILED;
}

static void shut_down(struct counters *counters, bool is_entered)
{
	end_session(counters, is_entered);
	range_profiler_route.shut_down(counters, is_entered);
}

static bool rewind_to(struct counters *counters, unsigned pass)
{
	return counters->next_pass == pass;
}

static bool start_pass(struct counters *counters)
{
	CUPTI_PARAMETERS(CUpti_Profiler_BeginPass_Params, pass, .ctx = counters->context->handle);

	return !api.cuptiProfilerBeginPass(&pass);
}

static bool stop_pass(struct counters *counters, bool is_first, unsigned launch_count)
{
	CUPTI_PARAMETERS(CUpti_Profiler_EndPass_Params, pass, .ctx = counters->context->handle);
	bool has_ended = !api.cuptiProfilerEndPass(&pass);
	(void)is_first, (void)launch_count;

	return !api.cuCtxSynchronize() && has_ended;
}

static bool enable(struct counters *counters, unsigned index)
{
	CUPTI_PARAMETERS(CUpti_Profiler_EnableProfiling_Params, parameters,
			 .ctx = counters->context->handle);
	(void)index;

	return !api.cuCtxSynchronize() && !api.cuptiProfilerEnableProfiling(&parameters);
}

static bool disable(struct counters *counters)
{
	CUPTI_PARAMETERS(CUpti_Profiler_DisableProfiling_Params, parameters,
			 .ctx = counters->context->handle);
	bool has_finished = !api.cuCtxSynchronize();

	return !api.cuptiProfilerDisableProfiling(&parameters) && has_finished;
}

static bool decode(struct counters *counters, unsigned launch_count)
{
	CUPTI_PARAMETERS(CUpti_Profiler_FlushCounterData_Params, flush,
			 .ctx = counters->context->handle);
	bool is_whole = !api.cuptiProfilerFlushCounterData(&flush) && !flush.numRangesDropped &&
			!flush.numTraceBytesDropped;

	end_session(counters, true);
	counters->is_stopped = true;
	return is_whole && range_profiler_image_holds(&counters->image, launch_count);
}

const struct route selective_profiler_route = {
	.start_up = start_up,
	.shut_down = shut_down,
	.rewind_to = rewind_to,
	.start_pass = start_pass,
	.stop_pass = stop_pass,
	.push_range = enable,
	.pop_range = disable,
	.drop_range = disable,
	.decode = decode,
};
