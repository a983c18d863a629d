/*
 * CUPTI's activity interface over the driver double. Its clock began at another time than ours.
 *
 * DOUBLE_ALARM  SIGALRM arrives while a launch call is being recorded, with a lock held.
 * DOUBLE_LATE_RECORDS  A kernel that lasts for seconds holds a buffer back until it has ended.
 * DOUBLE_FAULT  launch_beside_stop: a launch is in progress as records go off, and its kernel
 *               outlasts two flushes. stop_spoils_capture: records cannot go off during a capture.
 */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/support/clock.h"
#include "proto/support/macros.h"
#include "tests/doubles/cupti_double.h"

union record {
	CUpti_Activity any;
	CUpti_ActivityKernel5 kernel;
	CUpti_ActivityMemcpy6 copy;
	CUpti_ActivityMemset3 fill;
	CUpti_ActivityAPI call;
	CUpti_ActivityMemory4 memory;
	CUpti_ActivityUnifiedMemoryCounter2 migration;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_enabled[CUPTI_ACTIVITY_KIND_COUNT];
static CUpti_BuffersCallbackRequestFunc request_buffer;
static CUpti_BuffersCallbackCompleteFunc complete_buffer;
static uint8_t *buffer;
static size_t buffer_size;
static size_t buffer_used;
static union record *long_kernel;
static union record *last_kernel;
static unsigned last_kernel_flushes;

static void flush(void)
{
	if (buffer)
		complete_buffer(NULL, 0, buffer, buffer_size, buffer_used);
	buffer = NULL;
	buffer_used = 0;
}

static void store(union record record)
{
	pthread_mutex_lock(&lock);
	if (buffer_used + sizeof(record) > buffer_size)
		flush();
	if (!buffer)
		request_buffer(&buffer, &buffer_size, &(size_t){ 0 });
	/* CUPTI drops the record if its client has no buffer. */
	if (buffer) {
		memcpy(buffer + buffer_used, &record, sizeof(record));
		buffer_used += sizeof(record);
	}
	if (record.any.kind == CUPTI_ACTIVITY_KIND_DRIVER &&
	    record.call.cbid == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel && getenv("DOUBLE_ALARM"))
		raise(SIGALRM);
	pthread_mutex_unlock(&lock);
}

static void add(union record record)
{
	if (is_enabled[record.any.kind])
		store(record);
}

/* All the kernels of a call are said to begin with it. */
void activity_on_kernel(const struct executed_kernel *kernel)
{
	if (!kernel->origin.is_timed)
		return;

	const union record record = { .kernel = { .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
						  .contextId = context_index(kernel->context) + 1,
						  .correlationId = kernel->origin.correlation_id,
						  .graphId = kernel->is_in_graph,
						  .name = kernel->name,
						  .registersPerThread = kernel->registers,
						  .graphNodeId = kernel->node_id,
						  .gridX = (int)kernel->blocks,
						  .gridY = 1,
						  .gridZ = 1,
						  .blockX = (int)(kernel->threads / kernel->blocks),
						  .blockY = 1,
						  .sharedMemoryExecuted = 32 << 10,
						  .blockZ = 1,
						  .start = kernel->origin.time_ns,
						  .end = kernel->origin.time_ns + BASE_DURATION_NS +
							 kernel->threads } };
	if (kernel->threads > NS_PER_SECOND && getenv("DOUBLE_LATE_RECORDS")) {
		request_buffer((uint8_t **)&long_kernel, &(size_t){ 0 }, &(size_t){ 0 });
		*long_kernel = record;
	} else {
		store(record);
	}
}

static void add_copy(const CUpti_ActivityAPI *call, uint8_t direction, uint64_t bytes)
{
	add((union record){ .copy = { CUPTI_ACTIVITY_KIND_MEMCPY, direction, .bytes = bytes,
				      .start = call->start, .end = call->end,
				      .contextId = context_index(context_current()) + 1,
				      .correlationId = call->correlationId,
				      .copyCount = getenv("DOUBLE_BATCHED_COPIES") ? 64 : 1 } });
}

static void add_transfer(const CUpti_ActivityAPI *call, const void *parameters)
{
	const cuMemcpyHtoD_v2_params *upload = parameters;
	const cuMemcpyDtoH_v2_params *download = parameters;
	const cuMemsetD32Async_params *fill = parameters;

	if (call->cbid == CUPTI_DRIVER_TRACE_CBID_cuMemcpyHtoD_v2)
		add_copy(call, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, upload->ByteCount);
	if (call->cbid == CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoH_v2)
		add_copy(call, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, download->ByteCount);
	if (call->cbid == CUPTI_DRIVER_TRACE_CBID_cuMemsetD32Async)
		add((union record){ .fill = { CUPTI_ACTIVITY_KIND_MEMSET, fill->ui,
					      fill->N * sizeof(fill->ui), call->start, call->end,
					      .contextId = context_index(context_current()) + 1,
					      .correlationId = call->correlationId } });
}

static void add_memory(const CUpti_ActivityAPI *call, CUpti_ActivityMemory4 memory,
		       CUpti_ActivityMemoryOperationType operation)
{
	memory.kind = CUPTI_ACTIVITY_KIND_MEMORY2;
	memory.memoryOperationType = operation;
	memory.timestamp = call->end;
	memory.correlationId = call->correlationId;
	memory.contextId = context_index(context_current()) + 1;
	add((union record){ .memory = memory });
}

/* Managed memory is said to migrate to the device as it is freed. */
static void follow_memory(const CUpti_ActivityAPI *call, const void *parameters)
{
	static CUpti_ActivityMemory4 allocations[64];
	static atomic_uint count;
	const cuMemAlloc_v2_params *allocation = parameters;
	bool is_managed = call->cbid == CUPTI_DRIVER_TRACE_CBID_cuMemAllocManaged;

	if (call->returnValue || !is_enabled[CUPTI_ACTIVITY_KIND_MEMORY2])
		return;
	if (is_managed || call->cbid == CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2) {
		CUpti_ActivityMemory4 *memory = &allocations[count++ % COUNT_OF(allocations)];

		*memory = (CUpti_ActivityMemory4){
			.memoryKind = is_managed ? CUPTI_ACTIVITY_MEMORY_KIND_MANAGED
						 : CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
			.address = *allocation->dptr,
			.bytes = allocation->bytesize
		};
		add_memory(call, *memory, CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION);
	}
	for (size_t i = 0;
	     call->cbid == CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2 && i < COUNT_OF(allocations); i++) {
		if (allocations[i].address != ((const cuMemFree_v2_params *)parameters)->dptr)
			continue;
		if (allocations[i].memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_MANAGED)
			add((union record){
				.migration = {
					CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER,
					CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD,
					allocations[i].bytes, call->start, .end = call->end } });
		add_memory(call, allocations[i], CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE);
		allocations[i].address = 0;
	}
}

#ifndef PPU
CUptiResult
cuptiActivityConfigureUnifiedMemoryCounter(CUpti_ActivityUnifiedMemoryCounterConfig *config,
					   uint32_t count)
{
	return config && count && !has_fault("no_migrations")
		       ? CUPTI_SUCCESS
		       : CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED;
}
#endif

void activity_on_call(CUpti_CallbackId id, const CUpti_CallbackData *call)
{
	static _Thread_local uint64_t entered_ns;
	static _Thread_local uint32_t thread;

	if (call->callbackSite == CUPTI_API_ENTER) {
		entered_ns = clock_now_ns();
		thread = thread ? thread : (uint32_t)gettid();
		return;
	}

	const CUpti_ActivityAPI record = { CUPTI_ACTIVITY_KIND_DRIVER,
					   id,
					   entered_ns,
					   clock_now_ns(),
					   .threadId = thread,
					   .correlationId = call->correlationId,
					   .returnValue = *(CUresult *)call->functionReturnValue };
	add((union record){ .call = record });
	add_transfer(&record, call->functionParams);
	follow_memory(&record, call->functionParams);
}

CUptiResult cuptiGetTimestamp(uint64_t *timestamp)
{
	*timestamp = clock_now_ns();
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
					   CUpti_BuffersCallbackCompleteFunc funcBufferCompleted)
{
	request_buffer = funcBufferRequested;
	complete_buffer = funcBufferCompleted;
	return CUPTI_SUCCESS;
}

static void switch_kind(CUpti_ActivityKind kind, bool is_on)
{
	is_enabled[kind] = is_on;
	driver_observer.times_kernels = is_enabled[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL];
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
	/* Whether the range profiler allows it too is not known, so nothing may rely on that. */
	if ((tool_is_enabled_anywhere(TOOL_PC_SAMPLING) ||
	     tool_is_enabled_anywhere(TOOL_RANGE_PROFILER)) &&
	    kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
		return CUPTI_ERROR_NOT_COMPATIBLE;
	switch_kind(kind, true);
	return CUPTI_SUCCESS;
}

static void begin_last_kernel(void)
{
	request_buffer((uint8_t **)&last_kernel, &(size_t){ 0 }, &(size_t){ 0 });
	*last_kernel = (union record){ .kernel = { .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
						   .contextId = 1,
						   .name = "last" } };
	last_kernel_flushes = 2;
}

static void flush_last_kernel(bool is_forced)
{
	if (!last_kernel || (!is_forced && last_kernel_flushes--))
		return;
	if (!is_forced) {
		last_kernel->kernel.end = clock_now_ns();
		last_kernel->kernel.start = last_kernel->kernel.end - BASE_DURATION_NS;
	}
	complete_buffer(NULL, 0, (uint8_t *)last_kernel, buffer_size, sizeof(*last_kernel));
	last_kernel = NULL;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
	if (has_fault("stop_spoils_capture"))
		graph_spoil_capture();
	if (has_fault("launch_beside_stop") && kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
		begin_last_kernel();
	pthread_mutex_lock(&lock);
	/* Migrations that have not been flushed are lost. */
	for (size_t at = 0; at < buffer_used; at += sizeof(union record))
		if (kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER &&
		    ((union record *)(buffer + at))->any.kind == kind)
			((union record *)(buffer + at))->any.kind = CUPTI_ACTIVITY_KIND_INVALID;
	pthread_mutex_unlock(&lock);
	switch_kind(kind, false);
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
	graph_spoil_capture();
	flush_last_kernel(flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
	/* A real device goes on working between flushes. */
	queue_poll_context(NULL);
	if (long_kernel && long_kernel->kernel.end <= (uint64_t)clock_now_ns()) {
		complete_buffer(NULL, 0, (uint8_t *)long_kernel, buffer_size, sizeof(*long_kernel));
		long_kernel = NULL;
	}
	pthread_mutex_lock(&lock);
	flush();
	pthread_mutex_unlock(&lock);
	return CUPTI_SUCCESS;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): `buffer` is taken */
CUptiResult cuptiActivityGetNextRecord(uint8_t *bytes, size_t validBufferSizeBytes,
				       CUpti_Activity **record)
{
	uint8_t *next = *record ? (uint8_t *)*record + sizeof(union record) : bytes;

	*record = (CUpti_Activity *)next;
	return next < bytes + validBufferSizeBytes ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}
