/* CUPTI's callback and activity interfaces over the driver double. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/doubles/cupti_double.h"

#ifdef PPU
#define CALL_PREFIX "hg"
#define INTERFACE_VERSION 22
#define CALLBACK_ID_END 733
#else
#define CALL_PREFIX "cu"
#define INTERFACE_VERSION CUPTI_API_VERSION
#define CALLBACK_ID_END CUPTI_DRIVER_TRACE_CBID_SIZE
#endif

void (*count_kernel)(const struct executed_kernel *kernel);

static CUpti_CallbackFunc subscriber_callback;
static bool is_enabled[CUPTI_CB_DOMAIN_SIZE][CUPTI_DRIVER_TRACE_CBID_SIZE];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_tracing;
static CUpti_BuffersCallbackRequestFunc request_buffer;
static CUpti_BuffersCallbackCompleteFunc complete_buffer;
static uint8_t *buffer;
static size_t buffer_size;
static size_t buffer_used;

static void on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
	if (!is_enabled[domain][id])
		return;
	if (inspect_module && domain == CUPTI_CB_DOMAIN_RESOURCE &&
	    id == CUPTI_CBID_RESOURCE_MODULE_LOADED)
		inspect_module(((const CUpti_ResourceData *)data)->resourceDescriptor);
	subscriber_callback(NULL, domain, id, data);
}

static void flush(void)
{
	if (buffer)
		complete_buffer(NULL, 0, buffer, buffer_size, buffer_used);
	buffer = NULL;
	buffer_used = 0;
}

static void on_kernel(const struct executed_kernel *kernel)
{
	const CUpti_ActivityKernel5 record = { .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
					       .correlationId = kernel->correlation_id,
					       .graphId = kernel->is_in_graph,
					       .name = kernel->name,
					       .gridX = (int)kernel->blocks,
					       .gridY = 1,
					       .gridZ = 1,
					       .blockX = (int)(kernel->threads / kernel->blocks),
					       .blockY = 1,
					       .blockZ = 1,
					       .start = 1,
					       .end = 1 + BASE_DURATION_NS + kernel->threads };

	if (count_kernel)
		count_kernel(kernel);
	if (inspect_kernel)
		inspect_kernel(kernel);
	if (log_kernel)
		log_kernel(kernel);
	pthread_mutex_lock(&lock);
	if (is_tracing) {
		if (buffer_used + sizeof(record) > buffer_size)
			flush();
		if (!buffer)
			request_buffer(&buffer, &buffer_size, &(size_t){ 0 });
		memcpy(buffer + buffer_used, &record, sizeof(record));
		buffer_used += sizeof(record);
	}
	pthread_mutex_unlock(&lock);
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
			   void *userdata)
{
	(void)userdata;
	if (getenv("DOUBLE_HAS_SUBSCRIBER"))
		return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
	subscriber_callback = callback;
	driver_observer = (struct driver_observer){ on_callback, on_kernel };
	*subscriber = (CUpti_SubscriberHandle)&subscriber_callback;
	return CUPTI_SUCCESS;
}

/* Leaves a file behind, so that a test can tell. */
CUptiResult cuptiFinalize(void)
{
	memset(is_enabled, 0, sizeof(is_enabled));
	close(creat("finalized", 0600));
	return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
				CUpti_CallbackDomain domain, CUpti_CallbackId cbid)
{
	if (!subscriber || cbid >= CALLBACK_ID_END)
		return CUPTI_ERROR_INVALID_PARAMETER;
	is_enabled[domain][cbid] = enable;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t cbid, const char **name)
{
#define NAME(call) [CUPTI_DRIVER_TRACE_CBID_##call] = #call,
	static char names[CUPTI_DRIVER_TRACE_CBID_SIZE][48] = { TRACED_CALLS(NAME) };

	if (domain != CUPTI_CB_DOMAIN_DRIVER_API || cbid >= CUPTI_DRIVER_TRACE_CBID_SIZE ||
	    !*names[cbid])
		return CUPTI_ERROR_INVALID_PARAMETER;
	names[cbid][0] = CALL_PREFIX[0];
	names[cbid][1] = CALL_PREFIX[1];
	*name = names[cbid];
	return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **str)
{
	*str = result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED
		       ? "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED"
		       : "CUPTI_ERROR_UNKNOWN";
	return CUPTI_SUCCESS;
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
	*version = INTERFACE_VERSION;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiGetContextId(CUcontext context, uint32_t *contextId)
{
	*contextId = context != NULL;
	return CUPTI_SUCCESS;
}

/* The default stream is 1, and created ones count up from 3. */
CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream, uint8_t perThreadStream,
			       uint32_t *streamId)
{
	(void)context;
	*streamId = stream ? (uintptr_t)stream : 1U + perThreadStream;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
					   CUpti_BuffersCallbackCompleteFunc funcBufferCompleted)
{
	request_buffer = funcBufferRequested;
	complete_buffer = funcBufferCompleted;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
	is_tracing |= kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
	is_tracing &= kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
	(void)flag;
	pthread_mutex_lock(&lock);
	flush();
	pthread_mutex_unlock(&lock);
	return CUPTI_SUCCESS;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): `buffer` is taken */
CUptiResult cuptiActivityGetNextRecord(uint8_t *bytes, size_t validBufferSizeBytes,
				       CUpti_Activity **record)
{
	uint8_t *next = *record ? (uint8_t *)*record + sizeof(CUpti_ActivityKernel5) : bytes;

	*record = (CUpti_Activity *)next;
	return next < bytes + validBufferSizeBytes ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}
