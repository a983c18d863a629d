#include "agent/cuda/replay/call_log.h"

#include <string.h>

#include "agent/cuda/program/memory.h"
#include "agent/cuda/replay/measurement.h"

#define HOST_MIB_MAX 1024

/* Something of the program's, and ours that takes its place. */
struct stand_in {
	uintptr_t theirs;
	void *ours;
};

typedef VECTOR(struct stand_in) stand_ins;

static stand_ins events;
/* For per-thread default streams, which only their own threads can name. */
static stand_ins streams;
static unsigned char *staging;

struct step span_step_from_call(CUpti_CallbackId id, const CUpti_CallbackData *call)
{
	const cuEventRecord_params *record = call->functionParams;
	const cuStreamWaitEvent_params *join = call->functionParams;
	/* Every fill and copy has its stream in this place. */
	const cuMemcpyAsync_params *transfer = call->functionParams;
	struct step step = { .kind = calls_rule(id)->kind };
	CUstream stream = NULL;

	switch (step.kind) {
	case CALL_RECORD_EVENT:
		step.event = record->hEvent;
		stream = record->hStream;
		break;
	case CALL_JOIN_EVENT:
		step.event = join->hEvent;
		stream = join->hStream;
		break;
	case CALL_QUERY_EVENT:
	case CALL_WAIT_EVENT:
		step = (struct step){ CALL_WAIT_EVENT, .event = record->hEvent };
		break;
	case CALL_QUERY_STREAM:
	case CALL_WAIT_STREAM:
		step.kind = CALL_WAIT_STREAM;
		stream = join->hStream;
		break;
	case CALL_WAIT_CONTEXT:
		break;
	default:
		step = step_from_transfer(step.kind, call->functionParams);
		stream = calls_is_asynchronous(id) ? transfer->hStream : NULL;
	}
	step.config.hStream = calls_resolve_stream(id, stream);
	return step;
}

static bool is_on_host(CUdeviceptr address)
{
	const struct region *region = memory_find(address);
	unsigned type;

	if (region)
		return region->kind == REGION_PINNED;
	return api.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) !=
	       CUDA_SUCCESS;
}

const char *span_step_leave_host(struct step *step, size_t *host_bytes)
{
	bool is_upload = step->kind == CALL_COPY && step->from && is_on_host(step->from);
	bool is_download = step->kind == CALL_COPY && is_on_host(step->to);

	if (!is_upload && !is_download)
		return NULL;
	if (step->bytes > ((size_t)HOST_MIB_MAX << 20) - *host_bytes)
		return "not replayed, as it copies over " STRINGIFY(
			HOST_MIB_MAX) " MiB to and from the host";
	if (is_upload) {
		step->arguments = malloc(step->bytes + 1);
		if (!step->arguments)
			return "not replayed, as the host ran out of memory";
		memcpy(step->arguments, (const void *)step->from, step->bytes);
		step->from = 0;
	}
	if (is_download)
		step->to = 0;
	*host_bytes += step->bytes;
	return NULL;
}

static void *find_stand_in(const stand_ins *list, uintptr_t theirs)
{
	for (size_t i = list->count; i > 0; i--)
		if (list->items[i - 1].theirs == theirs)
			return list->items[i - 1].ours;
	return NULL;
}

static bool replace_event(struct step *step)
{
	CUevent ours = find_stand_in(&events, (uintptr_t)step->event);

	if (!ours && step->kind == CALL_RECORD_EVENT) {
		if (!vector_reserve(&events) || api.cuEventCreate(&ours, CU_EVENT_DISABLE_TIMING))
			return false;
		events.items[events.count++] = (struct stand_in){ (uintptr_t)step->event, ours };
	}
	/* What was recorded before the range had finished when it began. */
	if (!ours)
		step->kind = CALL_HARMLESS;
	step->event = ours;
	return true;
}

static bool replace_stream(struct step *step)
{
	CUstream ours = find_stand_in(&streams, step->thread);

	if (!ours) {
		if (!vector_reserve(&streams) || api.cuStreamCreate(&ours, CU_STREAM_DEFAULT))
			return false;
		streams.items[streams.count++] = (struct stand_in){ step->thread, ours };
	}
	step->config.hStream = ours;
	return true;
}

/* Pinned, so that no copy holds up the steps after it. */
static void stage(struct step *step, size_t *offset)
{
	CUdeviceptr place = (CUdeviceptr)staging + *offset;

	if (step->arguments)
		memcpy(staging + *offset, step->arguments, step->bytes);
	if (!step->from && !step->to)
		step->kind = CALL_HARMLESS;
	*(step->from ? &step->to : &step->from) = place;
	*offset += step->bytes;
}

bool span_steps_prepare(size_t host_bytes)
{
	size_t offset = 0;

	if (host_bytes && api.cuMemHostAlloc((void **)&staging, host_bytes, 0))
		return false;
	for (size_t i = 0; i < round_now.steps.count; i++) {
		struct step *step = &round_now.steps.items[i];

		if ((step->event && !replace_event(step)) ||
		    (step->config.hStream == CU_STREAM_PER_THREAD && !replace_stream(step)))
			return false;
		if (step->kind == CALL_COPY && (!step->from || !step->to))
			stage(step, &offset);
	}
	return true;
}

static CUresult issue(const struct step *step)
{
	CUstream stream = step->config.hStream;

	switch (step->kind) {
	case CALL_HARMLESS:
		return CUDA_SUCCESS;
	case CALL_RECORD_EVENT:
		return api.cuEventRecord(step->event, stream);
	case CALL_JOIN_EVENT:
		return api.cuStreamWaitEvent(stream, step->event, 0);
	case CALL_WAIT_EVENT:
		return api.cuEventSynchronize(step->event);
	case CALL_WAIT_STREAM:
		return api.cuStreamSynchronize(stream);
	case CALL_WAIT_CONTEXT:
		return api.cuCtxSynchronize();
	default:
		return step_issue(step, stream);
	}
}

bool span_steps_issue(void)
{
	for (size_t i = 0; i < round_now.steps.count; i++)
		if (issue(&round_now.steps.items[i]))
			return false;
	return true;
}

void span_steps_release(void)
{
	while (events.count)
		api.cuEventDestroy(events.items[--events.count].ours);
	while (streams.count)
		api.cuStreamDestroy(streams.items[--streams.count].ours);
	if (staging)
		api.cuMemFreeHost(staging);
	staging = NULL;
}
