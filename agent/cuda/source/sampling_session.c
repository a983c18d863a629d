#include "agent/cuda/source/sampling_session.h"

#include "agent/base/threads.h"
#include "proto/protocol.h"
#include "proto/support/pages.h"

#define BATCH_INSTRUCTIONS 8192

#define ATTRIBUTE(name, ...)                                                                       \
	{                                                                                          \
		CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_##name, .attributeData = { __VA_ARGS__ } \
	}

struct batch {
	CUpti_PCSamplingData data;
	CUpti_PCSamplingPCData instructions[BATCH_INSTRUCTIONS];
	CUpti_PCSamplingStallReason reasons[BATCH_INSTRUCTIONS][STALL_COUNTERS_MAX];
};

static struct {
	/* NULL while it is disabled. */
	CUcontext context;
	struct sampling_setup setup;
	/* One for CUPTI to write to while it is enabled, and one to read into. Both last. */
	struct batch *its_batch;
	struct batch *our_batch;
} session;

static struct batch *batch_create(void)
{
	struct batch *batch = (void *)pages_allocate(sizeof(*batch));

	for (size_t i = 0; batch && i < BATCH_INSTRUCTIONS; i++)
		batch->instructions[i] =
			(CUpti_PCSamplingPCData){ .size = sizeof(*batch->instructions),
						  .stallReason = batch->reasons[i] };
	return batch;
}

static CUpti_PCSamplingData *emptied(struct batch *batch)
{
	batch->data = (CUpti_PCSamplingData){ .size = sizeof(batch->data),
					      .collectNumPcs = BATCH_INSTRUCTIONS,
					      .pPcData = batch->instructions };
	return &batch->data;
}

void sampling_leave(void)
{
	if (session.context)
		api.cuptiPCSamplingDisable(&(CUpti_PCSamplingDisableParams){
			CUpti_PCSamplingDisableParamsSize, .ctx = session.context });
	session.context = NULL;
}

static void enable(CUcontext context)
{
	const struct sampling_setup *setup = &session.setup;
	CUpti_PCSamplingCollectionMode mode =
		setup->is_serial ? CUPTI_PC_SAMPLING_COLLECTION_MODE_KERNEL_SERIALIZED
				 : CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS;
	CUpti_PCSamplingConfigurationInfo attributes[] = {
		ATTRIBUTE(SAMPLING_PERIOD, .samplingPeriodData = { setup->exponent }),
		ATTRIBUTE(COLLECTION_MODE, .collectionModeData = { mode }),
		ATTRIBUTE(HARDWARE_BUFFER_SIZE, .hardwareBufferSizeData = { setup->buffer_bytes }),
		ATTRIBUTE(ENABLE_START_STOP_CONTROL, .enableStartStopControlData = { 1 }),
		ATTRIBUTE(SAMPLING_DATA_BUFFER,
			  .samplingDataBufferData = { emptied(session.its_batch) }),
	};

	if (api.cuptiPCSamplingEnable(&(CUpti_PCSamplingEnableParams){
		    CUpti_PCSamplingEnableParamsSize, .ctx = context }))
		return;
	session.context = context;
	if (api.cuptiPCSamplingSetConfigurationAttribute(&(CUpti_PCSamplingConfigurationInfoParams){
		    CUpti_PCSamplingConfigurationInfoParamsSize, NULL, context,
		    COUNT_OF(attributes), attributes }))
		sampling_leave();
}

bool sampling_set_up(CUcontext context, struct sampling_setup setup, bool renews)
{
	if ((!session.its_batch && !(session.its_batch = batch_create())) ||
	    (!session.our_batch && !(session.our_batch = batch_create())))
		return false;
	if (renews || session.context != context || session.setup.is_serial != setup.is_serial ||
	    session.setup.exponent != setup.exponent ||
	    session.setup.buffer_bytes != setup.buffer_bytes) {
		struct thread_name own = threads_claim_new();

		sampling_leave();
		session.setup = setup;
		enable(context);
		threads_stop_claiming(own);
	}
	return session.context != NULL;
}

CUpti_PCSamplingData *sampling_batch(void)
{
	return session.our_batch ? emptied(session.our_batch) : NULL;
}
