#include "agent/cuda/source/sampling_session.h"

#include "agent/threads.h"
#include "agent/vector.h"
#include "proto/protocol.h"
#include "proto/support/pages.h"

#define BATCH_INSTRUCTIONS 8192
#define STANDBY_BUFFER_BYTES (8 << 20)

#define ATTRIBUTE(name, ...)                                                                       \
	{                                                                                          \
		CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_##name, .attributeData = { __VA_ARGS__ } \
	}

struct batch {
	CUpti_PCSamplingData data;
	CUpti_PCSamplingPCData instructions[BATCH_INSTRUCTIONS];
	CUpti_PCSamplingStallReason reasons[BATCH_INSTRUCTIONS][STALL_COUNTERS_MAX];
};

struct session {
	CUcontext context;
	bool is_enabled;
	struct sampling_setup setup;
	/* CUPTI's own, to write to while the session is enabled. */
	struct batch *batch;
};

static VECTOR(struct session) sessions;
static struct batch *our_batch;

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

static struct session *session_of(CUcontext context)
{
	for (size_t i = 0; i < sessions.count; i++)
		if (sessions.items[i].context == context)
			return &sessions.items[i];
	if (!our_batch)
		our_batch = batch_create();
	if (!our_batch || !vector_reserve(&sessions))
		return NULL;
	sessions.items[sessions.count] = (struct session){ context, .batch = batch_create() };
	return sessions.items[sessions.count].batch ? &sessions.items[sessions.count++] : NULL;
}

static void disable(struct session *session)
{
	if (session->is_enabled)
		api.cuptiPCSamplingDisable(&(CUpti_PCSamplingDisableParams){
			CUpti_PCSamplingDisableParamsSize, .ctx = session->context });
	session->is_enabled = false;
}

static void enable(struct session *session)
{
	const struct sampling_setup *setup = &session->setup;
	CUpti_PCSamplingCollectionMode mode =
		setup->is_serial ? CUPTI_PC_SAMPLING_COLLECTION_MODE_KERNEL_SERIALIZED
				 : CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS;
	CUpti_PCSamplingConfigurationInfo attributes[] = {
		ATTRIBUTE(SAMPLING_PERIOD, .samplingPeriodData = { setup->exponent }),
		ATTRIBUTE(COLLECTION_MODE, .collectionModeData = { mode }),
		ATTRIBUTE(HARDWARE_BUFFER_SIZE, .hardwareBufferSizeData = { setup->buffer_bytes }),
		ATTRIBUTE(ENABLE_START_STOP_CONTROL, .enableStartStopControlData = { 1 }),
		ATTRIBUTE(SAMPLING_DATA_BUFFER,
			  .samplingDataBufferData = { emptied(session->batch) }),
	};

	session->is_enabled = !api.cuptiPCSamplingEnable(&(CUpti_PCSamplingEnableParams){
		CUpti_PCSamplingEnableParamsSize, .ctx = session->context });
	if (session->is_enabled &&
	    api.cuptiPCSamplingSetConfigurationAttribute(&(CUpti_PCSamplingConfigurationInfoParams){
		    CUpti_PCSamplingConfigurationInfoParamsSize, NULL, session->context,
		    COUNT_OF(attributes), attributes }))
		disable(session);
}

bool sampling_set_up(CUcontext context, struct sampling_setup setup, bool renews)
{
	struct session *session = session_of(context);

	if (!session)
		return false;
	if (renews || !session->is_enabled || session->setup.is_serial != setup.is_serial ||
	    session->setup.exponent != setup.exponent ||
	    session->setup.buffer_bytes != setup.buffer_bytes) {
		struct thread_name own = threads_claim_new();

		disable(session);
		session->setup = setup;
		enable(session);
		threads_stop_claiming(own);
	}
	return session->is_enabled;
}

void sampling_stand_by(CUcontext context)
{
	/* No pass has a buffer this small, so one that holds the hardware is always renewed. */
	sampling_set_up(
		context,
		(struct sampling_setup){ false, SAMPLING_EXPONENT_MAX, STANDBY_BUFFER_BYTES },
		false);
}

void sampling_leave(CUcontext context)
{
	for (size_t i = sessions.count; i--;) {
		if (context && sessions.items[i].context != context)
			continue;
		disable(&sessions.items[i]);
		pages_free((void *)sessions.items[i].batch, sizeof(struct batch));
		sessions.items[i] = sessions.items[--sessions.count];
	}
}

CUpti_PCSamplingData *sampling_batch(void)
{
	return our_batch ? emptied(our_batch) : NULL;
}
