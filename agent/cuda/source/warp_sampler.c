#include "agent/cuda/source/warp_sampler.h"

#include <string.h>

#include "agent/base/threads.h"
#include "proto/support/macros.h"
#include "proto/support/pages.h"

#define BATCHES_MAX 1024
#define BATCH_INSTRUCTIONS 8192
#define NAME_LEAD "_warps_issue_"
#define STALLED "stalled_"
#define NOT_ISSUED "_not_issued"

#define ATTRIBUTE(name, ...)                                                                       \
	{                                                                                          \
		CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_##name, .attributeData = { __VA_ARGS__ } \
	}

struct warp_batch {
	CUpti_PCSamplingData data;
	CUpti_PCSamplingPCData instructions[BATCH_INSTRUCTIONS];
	CUpti_PCSamplingStallReason reasons[BATCH_INSTRUCTIONS][STALL_COUNTERS_MAX];
};

static struct warp_batch *batch_create(void)
{
	struct warp_batch *batch = (void *)pages_allocate(sizeof(*batch));

	for (size_t i = 0; batch && i < BATCH_INSTRUCTIONS; i++)
		batch->instructions[i] =
			(CUpti_PCSamplingPCData){ .size = sizeof(*batch->instructions),
						  .stallReason = batch->reasons[i] };
	return batch;
}

static CUpti_PCSamplingData *emptied(struct warp_batch *batch)
{
	batch->data = (CUpti_PCSamplingData){ .size = sizeof(batch->data),
					      .collectNumPcs = BATCH_INSTRUCTIONS,
					      .pPcData = batch->instructions };
	return &batch->data;
}

static bool stop(struct warp_sampler *sampler)
{
	bool was_running = sampler->is_running;

	sampler->is_running = false;
	return was_running && !api.cuptiPCSamplingStop(&(CUpti_PCSamplingStopParams){
				      CUpti_PCSamplingStopParamsSize, .ctx = sampler->context });
}

void warp_sampler_disable(struct warp_sampler *sampler)
{
	stop(sampler);
	if (sampler->is_enabled)
		api.cuptiPCSamplingDisable(&(CUpti_PCSamplingDisableParams){
			CUpti_PCSamplingDisableParamsSize, .ctx = sampler->context });
	sampler->is_enabled = false;
}

static void enable(struct warp_sampler *sampler)
{
	CUpti_PCSamplingCollectionMode mode =
		sampler->is_serial ? CUPTI_PC_SAMPLING_COLLECTION_MODE_KERNEL_SERIALIZED
				   : CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS;
	CUpti_PCSamplingConfigurationInfo attributes[] = {
		ATTRIBUTE(SAMPLING_PERIOD, .samplingPeriodData = { sampler->interval.exponent }),
		ATTRIBUTE(COLLECTION_MODE, .collectionModeData = { mode }),
		ATTRIBUTE(HARDWARE_BUFFER_SIZE,
			  .hardwareBufferSizeData = { sampler->interval.buffer_bytes }),
		ATTRIBUTE(ENABLE_START_STOP_CONTROL, .enableStartStopControlData = { 1 }),
		ATTRIBUTE(SAMPLING_DATA_BUFFER,
			  .samplingDataBufferData = { emptied(sampler->its_batch) }),
	};
	struct thread_name own = threads_claim_new();

	sampler->is_enabled = !api.cuptiPCSamplingEnable(&(CUpti_PCSamplingEnableParams){
		CUpti_PCSamplingEnableParamsSize, .ctx = sampler->context });
	if (sampler->is_enabled &&
	    api.cuptiPCSamplingSetConfigurationAttribute(&(CUpti_PCSamplingConfigurationInfoParams){
		    CUpti_PCSamplingConfigurationInfoParamsSize, NULL, sampler->context,
		    COUNT_OF(attributes), attributes }))
		warp_sampler_disable(sampler);
	threads_stop_claiming(own);
}

bool warp_sampler_enable(struct warp_sampler *sampler, CUcontext context,
			 struct warp_interval interval, bool is_serial)
{
	if ((!sampler->its_batch && !(sampler->its_batch = batch_create())) ||
	    (!sampler->our_batch && !(sampler->our_batch = batch_create())))
		return false;
	if (sampler->is_enabled && sampler->context == context && sampler->is_serial == is_serial &&
	    sampler->interval.exponent == interval.exponent &&
	    sampler->interval.buffer_bytes == interval.buffer_bytes)
		return true;
	warp_sampler_disable(sampler);
	sampler->context = context;
	sampler->interval = interval;
	sampler->is_serial = is_serial;
	enable(sampler);
	return sampler->is_enabled;
}

static void add_stall(struct warp_sampler *sampler, uint32_t id, char *name)
{
	char *reason = strstr(name, NAME_LEAD);
	char *ending = strstr(name, NOT_ISSUED);

	if (!reason || id >= STALL_COUNTERS_MAX)
		return;

	Acu__StallCounter *counter = sampler->stalls.listed[sampler->stalls.unannounced++] =
		&sampler->stalls.by_id[id];
	acu__stall_counter__init(counter);
	counter->id = id;
	reason += strlen(NAME_LEAD);
	counter->reason =
		strncmp(reason, STALLED, strlen(STALLED)) ? reason : reason + strlen(STALLED);
	counter->is_not_issued = ending != NULL;
	if (ending)
		*ending = '\0';
}

bool warp_sampler_load_stalls(struct warp_sampler *sampler)
{
	uint32_t ids[STALL_COUNTERS_MAX];
	char *names[STALL_COUNTERS_MAX];
	size_t count = 0;

	memset(&sampler->stalls, 0, sizeof(sampler->stalls));
	for (size_t i = 0; i < STALL_COUNTERS_MAX; i++)
		names[i] = sampler->stalls.names[i];
	if (api.cuptiPCSamplingGetNumStallReasons(&(CUpti_PCSamplingGetNumStallReasonsParams){
		    CUpti_PCSamplingGetNumStallReasonsParamsSize, NULL, sampler->context,
		    &count }) ||
	    count > STALL_COUNTERS_MAX ||
	    api.cuptiPCSamplingGetStallReasons(&(CUpti_PCSamplingGetStallReasonsParams){
		    CUpti_PCSamplingGetStallReasonsParamsSize, NULL, sampler->context, count, ids,
		    names }))
		return false;
	for (size_t i = 0; i < count; i++)
		add_stall(sampler, ids[i], names[i]);
	return sampler->stalls.unannounced > 0;
}

enum reason warp_sampler_start(struct warp_sampler *sampler)
{
	struct thread_name own = threads_claim_new();

	sampler->is_running = sampler->is_enabled &&
			      !api.cuptiPCSamplingStart(&(CUpti_PCSamplingStartParams){
				      CUpti_PCSamplingStartParamsSize, .ctx = sampler->context });
	threads_stop_claiming(own);
	return sampler->is_running ? NO_REASON : REASON_WARPS_REFUSED;
}

static void take_batch(const struct warp_sampler *sampler, const CUpti_PCSamplingData *batch,
		       struct values *values)
{
	for (size_t i = 0; i < batch->totalNumPcs; i++) {
		const CUpti_PCSamplingPCData *at = &batch->pPcData[i];

		for (size_t j = 0; j < at->stallReasonCount; j++) {
			uint32_t id = at->stallReason[j].pcSamplingStallReasonIndex;

			/* Some counters, such as the total, are no stall reason. */
			if (id < STALL_COUNTERS_MAX && sampler->stalls.by_id[id].reason)
				values_add(values, (struct value){ at->cubinCrc, at->functionName,
								   at->pcOffset, id,
								   at->stallReason[j].samples });
		}
	}
}

/* `totals` gets the first batch's figures, which speak for the whole launch. */
static CUptiResult read_batches(struct warp_sampler *sampler, struct values *values,
				CUpti_PCSamplingData *totals)
{
	CUptiResult result = CUPTI_SUCCESS;

	for (unsigned i = 0; !result && i < BATCHES_MAX; i++) {
		CUpti_PCSamplingData *batch = emptied(sampler->our_batch);

		result = api.cuptiPCSamplingGetData(&(CUpti_PCSamplingGetDataParams){
			CUpti_PCSamplingGetDataParamsSize, NULL, sampler->context, batch });
		if (!i)
			*totals = *batch;
		if (!result)
			take_batch(sampler, batch, values);
		if (!batch->remainingNumPcs)
			break;
	}
	return result;
}

enum reason warp_sampler_stop(struct warp_sampler *sampler, struct values *values,
			      Acu__SourceValues *message)
{
	CUpti_PCSamplingData totals = { 0 };
	bool is_stopped = stop(sampler);
	CUptiResult result = read_batches(sampler, values, &totals);

	message->stall_counters = sampler->stalls.listed;
	message->n_stall_counters = sampler->stalls.unannounced;
	sampler->stalls.unannounced = 0;
	if (totals.hardwareBufferFull || result == CUPTI_ERROR_OUT_OF_MEMORY) {
		/* Once it has overflowed, it gives nothing more until it is enabled anew. */
		warp_sampler_disable(sampler);
		enable(sampler);
		return REASON_WARPS_OVERFLOWED;
	}
	if (result || !is_stopped)
		return REASON_WARPS_REFUSED;
	message->interval_cycles = 1U << sampler->interval.exponent;
	message->dropped_samples = totals.droppedSamples + totals.nonUsrKernelsTotalSamples;
	if (values->amounts.count)
		return NO_REASON;
	return totals.nonUsrKernelsTotalSamples ? REASON_WARPS_UNPLACED : REASON_WARPS_TOO_SHORT;
}

void warp_sampler_finish(struct warp_sampler *sampler)
{
	pages_free((uint8_t *)sampler->its_batch, sizeof(struct warp_batch));
	pages_free((uint8_t *)sampler->our_batch, sizeof(struct warp_batch));
}
