#include "agent/cuda/activity/events.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "agent/base/threads.h"
#include "agent/cuda/activity/call_names.h"
#include "agent/cuda/counters/device_plan.h"
#include "agent/trace/trace.h"

/* A buffer waits for its last kernel, so a large one would hold back many finished ones. */
#define BUFFER_BYTES (1 << 20)

#define KIND(name) ACU__TRACE_KIND__TRACE_##name

static const struct {
	CUpti_ActivityKind activity;
	Acu__TraceKind kind;
} sources[] = {
	{ CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, KIND(KERNEL) },
	{ CUPTI_ACTIVITY_KIND_MEMCPY, KIND(COPY) },
	{ CUPTI_ACTIVITY_KIND_MEMCPY2, KIND(COPY) },
	{ CUPTI_ACTIVITY_KIND_MEMSET, KIND(FILL) },
	{ CUPTI_ACTIVITY_KIND_RUNTIME, KIND(RUNTIME) },
	{ CUPTI_ACTIVITY_KIND_DRIVER, KIND(DRIVER) },
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int64_t clock_offset_ns;
static atomic_uint own_thread;
static _Atomic uint64_t kernel_count;

/* Every version of these records begins alike, so the oldest that has what we need serves. */
#define DEVICE_EVENT(KIND_NAME, record)                                                       \
	(struct trace_event)                                                                  \
	{                                                                                     \
		.traits = { device_for_trace,        (record)->deviceId,                      \
			    (record)->contextId,     (record)->streamId,                      \
			    .kind = KIND(KIND_NAME), .is_in_graph = (record)->graphId != 0 }, \
		.start_ns = (int64_t)(record)->start, .end_ns = (int64_t)(record)->end,       \
		.correlation = (record)->correlationId                                        \
	}

static struct trace_event from_kernel(const CUpti_ActivityKernel5 *kernel)
{
	struct trace_event event = DEVICE_EVENT(KERNEL, kernel);
	const int32_t extents[] = { kernel->gridX,  kernel->gridY,  kernel->gridZ,
				    kernel->blockX, kernel->blockY, kernel->blockZ };

	event.name = kernel->name ? kernel->name : "";
	for (size_t i = 0; i < 3; i++) {
		event.traits.grid[i] = extents[i];
		event.traits.block[i] = extents[3 + i];
	}
	return event;
}

static struct trace_event with_bytes(struct trace_event event, const char *name, uint64_t bytes)
{
	event.name = name;
	event.bytes = bytes;
	return event;
}

static const char *direction_of(uint8_t copy_kind)
{
	switch (copy_kind) {
	case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
	case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
		return "host to device";
	case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
	case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
		return "device to host";
	case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH:
		return "host to host";
	case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
		return "peer to peer";
	case CUPTI_ACTIVITY_MEMCPY_KIND_UNKNOWN:
		return "unknown direction";
	default:
		return "device to device";
	}
}

static struct trace_event from_call(const CUpti_ActivityAPI *call)
{
	bool is_driver = call->kind == CUPTI_ACTIVITY_KIND_DRIVER;
	const struct call_name *known = call_names_find(is_driver, call->cbid);
	uint16_t kind = is_driver ? KIND(DRIVER) : KIND(RUNTIME);

	if (call->threadId == own_thread || outbox_is_own_thread(call->threadId))
		return (struct trace_event){ 0 };
	return (struct trace_event){
		.traits = { .kind = known->waits ? KIND(SYNC) : kind,
			    .thread = call->threadId,
			    /* The runtime has the driver's number for this. */
			    .found_nothing = call->returnValue == CUDA_ERROR_NOT_READY },
		.name = known->text,
		.start_ns = (int64_t)call->start,
		.end_ns = (int64_t)call->end,
		.correlation = call->correlationId,
	};
}

/* The result has no name if the record is of no interest. */
static struct trace_event event_of(const CUpti_Activity *record)
{
	const CUpti_ActivityMemcpy4 *copy = (const void *)record;
	const CUpti_ActivityMemcpyPtoP3 *peer_copy = (const void *)record;
	const CUpti_ActivityMemset3 *fill = (const void *)record;

	switch (record->kind) {
	case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
		return from_kernel((const void *)record);
	case CUPTI_ACTIVITY_KIND_MEMCPY:
		return with_bytes(DEVICE_EVENT(COPY, copy), direction_of(copy->copyKind),
				  copy->bytes);
	case CUPTI_ACTIVITY_KIND_MEMCPY2:
		return with_bytes(DEVICE_EVENT(COPY, peer_copy), "peer to peer", peer_copy->bytes);
	case CUPTI_ACTIVITY_KIND_MEMSET:
		return with_bytes(DEVICE_EVENT(FILL, fill), "fill", fill->bytes);
	case CUPTI_ACTIVITY_KIND_RUNTIME:
	case CUPTI_ACTIVITY_KIND_DRIVER:
		return from_call((const void *)record);
	default:
		return (struct trace_event){ 0 };
	}
}

static void take_record(const CUpti_Activity *record)
{
	struct trace_event event = event_of(record);
	bool is_kernel = event.traits.kind == KIND(KERNEL);

	if (!event.name)
		return;
	kernel_count += is_kernel;
	/* Device work that had not finished at the last flush. */
	if (!event.start_ns || !event.end_ns) {
		if (event.traits.find_device)
			outbox_count_lost(is_kernel, !is_kernel, 0);
		return;
	}
	event.start_ns += clock_offset_ns;
	event.end_ns += clock_offset_ns;
	trace_add(&event);
}

static void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
	*buffer = malloc(BUFFER_BYTES);
	*size = *buffer ? BUFFER_BYTES : 0;
	*most_records = 0;
}

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
				 size_t used)
{
	CUpti_Activity *record = NULL;
	size_t dropped = 0;
	(void)size;

	/* In a forked child, the locks may be held for good. */
	if (trace_has(KIND(GAP))) {
		pthread_mutex_lock(&lock);
		while (used && !api.cuptiActivityGetNextRecord(buffer, used, &record))
			take_record(record);
		pthread_mutex_unlock(&lock);
		if (api.cuptiActivityGetNumDroppedRecords &&
		    !api.cuptiActivityGetNumDroppedRecords(context, stream, &dropped))
			outbox_count_lost(0, 0, dropped);
	}
	free(buffer);
}

CUptiResult activity_open(void)
{
	uint64_t now_ns;

	if (api.cuptiSetThreadIdType)
		api.cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);

	struct thread_name own = threads_claim_new();
	CUptiResult result = api.cuptiActivityRegisterCallbacks(give_buffer, take_buffer);
	threads_stop_claiming(own);
	/* The first call is slow. */
	for (int i = 0; i < 2; i++)
		if (api.cuptiGetTimestamp && !api.cuptiGetTimestamp(&now_ns))
			clock_offset_ns = trace_now_ns() - (int64_t)now_ns;
	return result;
}

static bool is_needed(Acu__TraceKind kind)
{
	unsigned also = kind == KIND(RUNTIME) || kind == KIND(DRIVER) ? 1U << KIND(SYNC) : 0;

	return settings->trace_kinds & (1U << kind | also);
}

CUptiResult activity_switch(bool is_on)
{
	CUptiResult first_failure = CUPTI_SUCCESS;

	for (size_t i = 0; i < COUNT_OF(sources); i++) {
		if (!is_needed(sources[i].kind))
			continue;

		CUptiResult result = (is_on ? api.cuptiActivityEnable
					    : api.cuptiActivityDisable)(sources[i].activity);
		if (!first_failure)
			first_failure = result;
	}
	return first_failure;
}

uint64_t activity_kernel_count(void)
{
	return kernel_count;
}

void activity_claim_thread(void)
{
	own_thread = trace_thread();
}
