/* Samples of what the warps wait for, at each instruction. The range profiler must be off. */
#include "agent/base/threads.h"
#include "agent/cuda/source/instrument.h"
#include "agent/cuda/source/stall_counters.h"
#include "agent/cuda/source/values.h"
#include "agent/cuda/source/warp_interval.h"

#define BATCHES_MAX 1024

#define WHY_REFUSED "CUPTI would not sample its warps"

static struct {
	CUcontext context;
	struct sampling_setup setup;
	bool is_running;
} sampler;

static struct sampling_setup choose_setup(const struct hold *hold)
{
	struct sampling_setup setup = sampling_rate_setup(hold->context->device);

	setup.is_serial = hold->counted == COUNT_KERNELS;
	return setup;
}

void warp_sampler_get_ready(const struct hold *hold)
{
	sampling_set_up(hold->context->handle, choose_setup(hold), false);
}

static const char *switch_on(const struct hold *hold)
{
	sampler.context = hold->context->handle;
	sampler.setup = choose_setup(hold);
	return sampling_set_up(sampler.context, sampler.setup, false) &&
			       stall_counters_load(sampler.context)
		       ? NULL
		       : WHY_REFUSED;
}

static bool stop(void)
{
	bool was_running = sampler.is_running;

	sampler.is_running = false;
	return was_running && !api.cuptiPCSamplingStop(&(CUpti_PCSamplingStopParams){
				      CUpti_PCSamplingStopParamsSize, .ctx = sampler.context });
}

static void switch_off(void)
{
	stop();
	sampling_leave();
}

static const char *begin(void)
{
	struct thread_name own = threads_claim_new();

	sampler.is_running = !api.cuptiPCSamplingStart(&(CUpti_PCSamplingStartParams){
		CUpti_PCSamplingStartParamsSize, .ctx = sampler.context });
	threads_stop_claiming(own);
	return sampler.is_running ? NULL : WHY_REFUSED;
}

static void take_batch(const CUpti_PCSamplingData *batch)
{
	for (size_t i = 0; i < batch->totalNumPcs; i++) {
		const CUpti_PCSamplingPCData *at = &batch->pPcData[i];

		for (size_t j = 0; j < at->stallReasonCount; j++)
			if (stall_counters_include(at->stallReason[j].pcSamplingStallReasonIndex))
				readings_add((struct reading){
					at->cubinCrc, at->functionName, at->pcOffset,
					at->stallReason[j].pcSamplingStallReasonIndex,
					at->stallReason[j].samples });
	}
}

/* `totals` gets the first batch's figures, which speak for the whole launch. */
static CUptiResult read_batches(CUpti_PCSamplingData *totals)
{
	CUptiResult result = CUPTI_SUCCESS;

	for (unsigned i = 0; !result && i < BATCHES_MAX; i++) {
		CUpti_PCSamplingData *batch = sampling_batch();

		result = api.cuptiPCSamplingGetData(&(CUpti_PCSamplingGetDataParams){
			CUpti_PCSamplingGetDataParamsSize, NULL, sampler.context, batch });
		if (!i)
			*totals = *batch;
		if (!result)
			take_batch(batch);
		if (!batch->remainingNumPcs)
			break;
	}
	return result;
}

static const char *end(Acu__SourceValues *message)
{
	CUpti_PCSamplingData totals = { 0 };
	bool is_stopped = stop();
	CUptiResult result = read_batches(&totals);

	stall_counters_announce(message);
	if (totals.hardwareBufferFull || result == CUPTI_ERROR_OUT_OF_MEMORY) {
		/* A session that has overflowed gives nothing more. */
		sampling_set_up(sampler.context, sampler.setup, true);
		return "its warp samples overflowed; try a longer --warp-sampling-interval";
	}
	if (result || !is_stopped)
		return WHY_REFUSED;
	message->interval_cycles = 1U << sampler.setup.exponent;
	message->dropped_samples = totals.droppedSamples + totals.nonUsrKernelsTotalSamples;
	if (readings_count())
		return NULL;
	return totals.nonUsrKernelsTotalSamples
		       ? "CUPTI cannot place its warp samples, as it first ran unprofiled"
		       : "no warp was sampled, as it is shorter than the interval";
}

const struct instrument warp_sampler = { switch_on, switch_off, sampling_rate_includes, begin,
					 end };
