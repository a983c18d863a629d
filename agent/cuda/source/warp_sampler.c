/* Samples of what the warps wait for, at each instruction. The range profiler must be off. */
#include "agent/cuda/source/instrument.h"
#include "agent/cuda/source/readings.h"
#include "agent/cuda/source/sampling_rate.h"
#include "agent/cuda/source/stall_counters.h"
#include "agent/cuda/sweep.h"
#include "agent/threads.h"
#include "proto/support/clock.h"

/* The next launch may take a little longer. */
#define MARGIN 1.1
#define BATCHES_MAX 1024

#define WHY_REFUSED "CUPTI would not sample its warps"

static struct {
	const struct context *context;
	struct sampling_setup setup;
	bool is_running;
	int64_t begun_ns;
	/* Of the launches in this pass, or until it begins in the last; see sampling_rate_for(). */
	double most_unit_cycles;
	bool wants_retry;
} sampler;

static struct sampling_setup choose_setup(const struct hold *hold)
{
	const struct device *device = hold->context->device;
	double foretold = (double)device->plan->longest_launch_ns * device->cycles_per_ns;
	struct sampling_setup setup =
		sampling_rate_for(MARGIN * (foretold ? foretold : sampler.most_unit_cycles),
				  settings->sampling_interval_cycles);

	setup.is_serial = hold->counted == COUNT_KERNELS;
	return setup;
}

void warp_sampler_get_ready(const struct hold *hold)
{
	sampling_set_up(hold->context->handle, choose_setup(hold), false);
}

static bool set_up(bool renews)
{
	if (!sampling_set_up(sampler.context->handle, sampler.setup, renews))
		return false;

	/* The first launch takes the hardware, which is slow and starts CUPTI's threads. */
	struct thread_name own = threads_claim_new();
	if (sampler.setup.is_serial && sampler.context->sweep_kernel)
		sweep_nothing(sampler.context);
	threads_stop_claiming(own);
	return true;
}

static const char *switch_on(const struct hold *hold)
{
	sampler.context = hold->context;
	sampler.setup = choose_setup(hold);
	sampler.most_unit_cycles = 0;
	sampler.wants_retry = false;
	return set_up(false) && stall_counters_load(hold->context->handle) ? NULL : WHY_REFUSED;
}

static bool stop(void)
{
	bool was_running = sampler.is_running;

	sampler.is_running = false;
	return was_running &&
	       !api.cuptiPCSamplingStop(&(CUpti_PCSamplingStopParams){
		       CUpti_PCSamplingStopParamsSize, .ctx = sampler.context->handle });
}

static void switch_off(void)
{
	stop();
	sampling_stand_by(sampler.context->handle);
}

static const char *begin(void)
{
	struct thread_name own = threads_claim_new();

	sampler.is_running = !api.cuptiPCSamplingStart(&(CUpti_PCSamplingStartParams){
		CUpti_PCSamplingStartParamsSize, .ctx = sampler.context->handle });
	threads_stop_claiming(own);
	sampler.begun_ns = clock_now_ns();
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
			CUpti_PCSamplingGetDataParamsSize, NULL, sampler.context->handle, batch });
		if (!i)
			*totals = *batch;
		if (!result)
			take_batch(batch);
		if (!batch->totalNumPcs && !batch->remainingNumPcs)
			break;
	}
	return result;
}

static void note_length(double unit_cycles)
{
	if (unit_cycles > sampler.most_unit_cycles)
		sampler.most_unit_cycles = unit_cycles;
}

/* A session that has overflowed gives nothing more. */
static const char *recover_from_overflow(int64_t lasted_ns)
{
	double capacity = sampling_rate_capacity(sampler.setup);
	bool is_serial = sampler.setup.is_serial;

	note_length(capacity);
	note_length((double)lasted_ns * sampler.context->device->cycles_per_ns);
	sampler.setup = sampling_rate_for(MARGIN * sampler.most_unit_cycles,
					  settings->sampling_interval_cycles);
	sampler.setup.is_serial = is_serial;
	sampler.wants_retry |= set_up(true) && sampling_rate_capacity(sampler.setup) > capacity;
	return settings->sampling_interval_cycles
		       ? "its warp samples overflowed; try a longer --warp-sampling-interval"
		       : "its warp samples overflowed";
}

static const char *end(Acu__Readings *message)
{
	int64_t lasted_ns = clock_now_ns() - sampler.begun_ns;
	CUpti_PCSamplingData totals = { 0 };
	bool is_stopped = stop();
	CUptiResult result = read_batches(&totals);

	stall_counters_announce(message);
	if (totals.hardwareBufferFull || result == CUPTI_ERROR_OUT_OF_MEMORY)
		return recover_from_overflow(lasted_ns);
	if (result || !is_stopped)
		return WHY_REFUSED;
	message->interval_cycles = 1U << sampler.setup.exponent;
	message->dropped_samples = totals.droppedSamples + totals.nonUsrKernelsTotalSamples;
	note_length((double)totals.totalSamples * message->interval_cycles);
	if (readings_count())
		return NULL;
	return totals.nonUsrKernelsTotalSamples
		       ? "CUPTI could not tell which code its warp samples belong to"
		       : "no warp was sampled, as it is shorter than the interval";
}

bool warp_sampler_wants_retry(void)
{
	return sampler.wants_retry;
}

const struct instrument warp_sampler = { switch_on, switch_off, begin, end };
