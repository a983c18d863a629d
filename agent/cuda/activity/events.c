#include "agent/cuda/activity/events.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "agent/cuda/activity/records.h"
#include "agent/cuda/counters/device_plan.h"
#include "agent/cuda/program/work_callers.h"
#include "agent/trace/trace.h"
#include "proto/trace_kind.h"

#define BUFFER_BYTES (1 << 20)
/* CUDA 12.8, from which on a record of a copy ends with their number. */
#define BATCHED_COPIES_VERSION 26

#define KIND(name) ACU__TRACE_KIND__TRACE_##name
#define MIGRATION(way) CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_##way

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

static uintptr_t device_at(const struct events *events, uint32_t ordinal)
{
	return (uintptr_t)device_plan_find_device(events->program, (CUdevice)ordinal);
}

/* Every version of these records begins alike, so the oldest that has what we need serves. */
#define DEVICE_EVENT(KIND_NAME, record)                                                          \
	(struct trace_event)                                                                     \
	{                                                                                        \
		.traits = { device_plan_for_trace,   device_at(events, (record)->deviceId),      \
			    (record)->contextId,     (record)->streamId,                         \
			    .kind = KIND(KIND_NAME), .is_in_graph = (record)->graphId != 0 },    \
		.start_ns = (int64_t)(record)->start, .end_ns = (int64_t)(record)->end,          \
		.correlation = (record)->correlationId,                                          \
		.caller = work_callers_of_record((record)->correlationId, (record)->graphNodeId) \
	}

static struct trace_event from_kernel(const struct events *events,
				      const CUpti_ActivityKernel5 *kernel)
{
	struct trace_event event = DEVICE_EVENT(KERNEL, kernel);
	const int32_t extents[] = { kernel->gridX,  kernel->gridY,  kernel->gridZ,
				    kernel->blockX, kernel->blockY, kernel->blockZ };

	event.name = kernel->name ? kernel->name : "";
	event.traits.registers = (uint8_t)kernel->registersPerThread;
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

/* The copies of a batch may share one record, which has no time for each. The name lasts until the
 * next. */
static const char *name_of_copy(struct events *events, const CUpti_ActivityMemcpy4 *copy)
{
	uint64_t count = 1;

	if (api.version >= BATCHED_COPIES_VERSION)
		memcpy(&count, (const char *)copy + sizeof(CUpti_ActivityMemcpy5), sizeof(count));
	if (count <= 1)
		return direction_of(copy->copyKind);
	snprintf(events->batch_name, sizeof(events->batch_name), "%s, batch of %" PRIu64,
		 direction_of(copy->copyKind), count);
	return events->batch_name;
}

static const char *name_of_memory(CUpti_ActivityMemoryKind kind)
{
	switch (kind) {
	case CUPTI_ACTIVITY_MEMORY_KIND_PINNED:
		return "pinned memory";
	case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED:
	case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC:
		return "managed memory";
	case CUPTI_ACTIVITY_MEMORY_KIND_DEVICE:
	case CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC:
	case CUPTI_ACTIVITY_MEMORY_KIND_ARRAY:
		return "device memory";
	default:
		return NULL;
	}
}

static struct trace_event from_memory(const struct events *events,
				      const CUpti_ActivityMemory2 *memory)
{
	bool is_release =
		memory->memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;
	/* Memory that is mapped or pooled need belong to no context. */
	bool has_context = memory->contextId != CUPTI_INVALID_CONTEXT_ID;
	uintptr_t device = device_at(events, memory->deviceId);

	return (struct trace_event){
		.traits = { device_plan_for_trace, device, has_context ? memory->contextId : 0,
			    .kind = is_release ? KIND(RELEASE) : KIND(ALLOCATION) },
		.name = device && memory->timestamp ? name_of_memory(memory->memoryKind) : NULL,
		.start_ns = (int64_t)memory->timestamp,
		.end_ns = (int64_t)memory->timestamp,
		.correlation = memory->correlationId,
		.bytes = memory->bytes,
	};
}

static bool was_on_at(const struct events *events, int64_t time_ns)
{
	uint64_t count = events->switch_count;

	for (uint64_t i = count; i > 0 && count - i < SWITCH_TIMES_MAX; i--)
		if (events->switch_times[(i - 1) % SWITCH_TIMES_MAX] <= time_ns)
			return i % 2;
	return count > SWITCH_TIMES_MAX;
}

static struct trace_event from_migration(const struct events *events,
					 const CUpti_ActivityUnifiedMemoryCounter2 *migration)
{
	bool is_upload = migration->counterKind == MIGRATION(HTOD);
	uintptr_t device = device_at(events, is_upload ? migration->dstId : migration->srcId);
	const char *name = is_upload                                   ? "migration, host to device"
			   : migration->counterKind == MIGRATION(DTOH) ? "migration, device to host"
								       : "migration, peer to peer";

	return (struct trace_event){
		.traits = { device_plan_for_trace, device, .kind = KIND(COPY) },
		.name = device && was_on_at(events,
					    (int64_t)migration->end + events->clock_offset_ns)
				? name
				: NULL,
		.start_ns = (int64_t)migration->start,
		.end_ns = (int64_t)migration->end,
		.bytes = migration->value,
	};
}

static struct trace_event from_call(struct events *events, const CUpti_ActivityAPI *call)
{
	bool is_driver = call->kind == CUPTI_ACTIVITY_KIND_DRIVER;
	const struct call_name *known = call_names_find(&events->call_names, is_driver, call->cbid);
	uint8_t kind = is_driver ? KIND(DRIVER) : KIND(RUNTIME);

	if (call->threadId == events->own_thread || outbox_is_own_thread(call->threadId))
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
static struct trace_event event_of(struct events *events, const CUpti_Activity *record)
{
	const CUpti_ActivityMemcpy4 *copy = (const void *)record;
	const CUpti_ActivityMemcpyPtoP3 *peer_copy = (const void *)record;
	const CUpti_ActivityMemset3 *fill = (const void *)record;

	switch (record->kind) {
	case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
		return from_kernel(events, (const void *)record);
	case CUPTI_ACTIVITY_KIND_MEMCPY:
		return with_bytes(DEVICE_EVENT(COPY, copy), name_of_copy(events, copy),
				  copy->bytes);
	case CUPTI_ACTIVITY_KIND_MEMCPY2:
		return with_bytes(DEVICE_EVENT(COPY, peer_copy), "peer to peer", peer_copy->bytes);
	case CUPTI_ACTIVITY_KIND_MEMSET:
		return with_bytes(DEVICE_EVENT(FILL, fill), "fill", fill->bytes);
	case CUPTI_ACTIVITY_KIND_MEMORY2:
		return from_memory(events, (const void *)record);
	case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
		return from_migration(events, (const void *)record);
	case CUPTI_ACTIVITY_KIND_RUNTIME:
	case CUPTI_ACTIVITY_KIND_DRIVER:
		return from_call(events, (const void *)record);
	default:
		return (struct trace_event){ 0 };
	}
}

static void take_record(void *data, const CUpti_Activity *record)
{
	struct events *events = data;
	struct trace_event event = event_of(events, record);
	bool is_kernel = event.traits.kind == KIND(KERNEL);

	if (!event.name)
		return;
	events->kernel_count += is_kernel;
	/* Device work that had not finished at the last flush. */
	if (!event.start_ns || !event.end_ns) {
		if (event.traits.find_device)
			outbox_count_lost(is_kernel, !is_kernel, 0);
		return;
	}
	event.start_ns += events->clock_offset_ns;
	event.end_ns += events->clock_offset_ns;
	trace_add(&event);
}

static void count_dropped(size_t count)
{
	outbox_count_lost(0, 0, count);
}

/* 0 if it fails. */
static int64_t cupti_now_ns(const void *unused)
{
	uint64_t now_ns;
	(void)unused;

	return api.cuptiGetTimestamp(&now_ns) ? 0 : (int64_t)now_ns;
}

CUptiResult events_open(struct events *events, struct program *program, unsigned kinds)
{
	events->program = program;
	events->kinds = kinds;
	events->has_allocations = events->kinds & (1U << KIND(ALLOCATION) | 1U << KIND(RELEASE));
	if (api.cuptiSetThreadIdType)
		api.cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);

	CUptiResult result = records_open(
		(struct record_reader){ take_record, count_dropped, events, BUFFER_BYTES });
	if (api.cuptiGetTimestamp && cupti_now_ns(NULL))
		events->clock_offset_ns = clock_offset_ns(trace_now_ns, cupti_now_ns, NULL);
	return result;
}

static bool is_needed(const struct events *events, Acu__TraceKind kind)
{
	unsigned also = kind == KIND(RUNTIME) || kind == KIND(DRIVER) ? 1U << KIND(SYNC) : 0;

	return events->kinds & (1U << kind | also);
}

static CUptiResult switch_kind(CUpti_ActivityKind kind, bool is_on)
{
	return (is_on ? api.cuptiActivityEnable : api.cuptiActivityDisable)(kind);
}

/* A trace is whole without them. */
static void switch_allocations(struct events *events, bool is_on)
{
	CUptiResult result = events->has_allocations
				     ? switch_kind(CUPTI_ACTIVITY_KIND_MEMORY2, is_on)
				     : CUPTI_SUCCESS;

	if (!result || !is_on)
		return;
	events->has_allocations = false;
	link_note_routine("Allocations are not traced: CUPTI answers %s.", api_result_name(result));
}

void events_add_migrations(struct events *events)
{
	CUpti_ActivityUnifiedMemoryCounterConfig ways[] = { { .kind = MIGRATION(HTOD) },
							    { .kind = MIGRATION(DTOH) },
							    { .kind = MIGRATION(DTOD) } };

	if (events->has_tried_migrations || !is_needed(events, KIND(COPY)) ||
	    !api.cuptiActivityConfigureUnifiedMemoryCounter)
		return;
	events->has_tried_migrations = true;
	for (size_t i = 0; i < COUNT_OF(ways); i++) {
		ways[i].scope = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES;
		ways[i].enable = true;
	}

	CUptiResult result = api.cuptiActivityConfigureUnifiedMemoryCounter(ways, COUNT_OF(ways));
	if (!result)
		result = switch_kind(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER, true);
	events->has_migrations = !result;
	if (result)
		link_note_routine("Migrations of managed memory are not traced: CUPTI answers %s.",
				  api_result_name(result));
}

static CUptiResult switch_kinds(struct events *events, bool is_on)
{
	CUptiResult first_failure = CUPTI_SUCCESS;

	switch_allocations(events, is_on);
	for (size_t i = 0; i < COUNT_OF(sources); i++) {
		if (!is_needed(events, sources[i].kind))
			continue;

		CUptiResult result = switch_kind(sources[i].activity, is_on);
		if (!first_failure)
			first_failure = result;
	}
	return first_failure;
}

CUptiResult events_switch(struct events *events, bool is_on)
{
	if (events->switch_count % 2 != is_on) {
		events->switch_times[events->switch_count % SWITCH_TIMES_MAX] = trace_now_ns();
		events->switch_count++;
	}
	return switch_kinds(events, is_on);
}

void events_stop(struct events *events)
{
	switch_kinds(events, false);
}

static void add_instant(const struct events *events, CUcontext context, uint64_t id,
			const char *name)
{
	int64_t now_ns = trace_now_ns();
	uint32_t ordinal;

	if (api.cuptiGetDeviceId && !api.cuptiGetDeviceId(context, &ordinal))
		trace_add(&(struct trace_event){
			.traits = { device_plan_for_trace, device_at(events, ordinal), id,
				    .kind = KIND(CONTEXT) },
			.name = name,
			.start_ns = now_ns,
			.end_ns = now_ns,
		});
}

void events_add_context(const struct events *events, const struct context *context, bool is_created)
{
	if (trace_is_on())
		add_instant(events, context->handle, context->id,
			    is_created ? "context created" : TRACE_CONTEXT_DESTROYED);
}

void events_add_live_start(const struct events *events, CUcontext context, uint64_t id)
{
	add_instant(events, context, id, "sampling asked for");
}

void events_close(struct events *events)
{
	if (events->has_migrations)
		switch_kind(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER, false);
	records_close();
	call_names_finish(&events->call_names);
}
