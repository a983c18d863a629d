/*
 * CUPTI's callback interface over the driver double.
 *
 * DOUBLE_SWITCH_LOG  a file that gets 1 as the callback of a launch goes on, 0 as it goes off at
 *                    a call's exit, and 2 as it goes off where a launch may be in progress
 * DOUBLE_FAULT       no_work_callbacks: of the driver's calls, only cuProfilerStart gets one.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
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
static _Thread_local bool is_in_exit;

bool has_fault(const char *name)
{
	const char *fault = getenv("DOUBLE_FAULT");

	return fault && !strcmp(fault, name);
}

int open_hardware(void)
{
	const char *lock = getenv("DOUBLE_COUNTER_LOCK");
	int hardware = open(lock ? lock : "", O_RDONLY | O_CREAT | O_CLOEXEC, 0644);

	fchmod(hardware, 0644);
	return hardware;
}

static void on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
	if (domain == CUPTI_CB_DOMAIN_DRIVER_API)
		activity_on_call(id, data);
	if (!is_enabled[domain][id])
		return;
	if (inspect_module && domain == CUPTI_CB_DOMAIN_RESOURCE &&
	    id == CUPTI_CBID_RESOURCE_MODULE_LOADED)
		inspect_module(((const CUpti_ResourceData *)data)->resourceDescriptor);
	is_in_exit = domain == CUPTI_CB_DOMAIN_DRIVER_API &&
		     ((const CUpti_CallbackData *)data)->callbackSite == CUPTI_API_EXIT;
	subscriber_callback(NULL, domain, id, data);
	is_in_exit = false;
}

static void on_kernel(const struct executed_kernel *kernel)
{
	struct executed_kernel logged = *kernel;

	if (count_kernel)
		count_kernel(kernel);
	if (inspect_kernel)
		inspect_kernel(kernel);
	if (log_kernel)
		log_kernel(&logged);
	activity_on_kernel(&logged);
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
			   void *userdata)
{
	(void)userdata;
	/* The driver knows of one subscriber, whichever copy of CUPTI it came through. */
	if (getenv("DOUBLE_HAS_SUBSCRIBER") || driver_observer.on_callback)
		return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
	subscriber_callback = callback;
	driver_observer =
		(struct driver_observer){ on_callback, on_kernel, tools_check_context_end, false };
	*subscriber = (CUpti_SubscriberHandle)&subscriber_callback;
	return CUPTI_SUCCESS;
}

/* Leaves a file behind, so that a test can tell. */
CUptiResult cuptiFinalize(void)
{
	graph_spoil_capture();
	queue_wait_for_context(NULL);
	memset(is_enabled, 0, sizeof(is_enabled));
	driver_observer.on_callback = NULL;
	close(creat("finalized", 0600));
	return CUPTI_SUCCESS;
}

void log_number(const char *variable, size_t number, const char *ending)
{
	const char *path = getenv(variable);
	FILE *log = path ? fopen(path, "ae") : NULL;

	if (!log)
		return;
	fprintf(log, "%zu%s", number, ending);
	fclose(log);
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
				CUpti_CallbackDomain domain, CUpti_CallbackId cbid)
{
	if (!subscriber || cbid >= CALLBACK_ID_END)
		return CUPTI_ERROR_INVALID_PARAMETER;
	if (domain == CUPTI_CB_DOMAIN_DRIVER_API &&
	    cbid != CUPTI_DRIVER_TRACE_CBID_cuProfilerStart && has_fault("no_work_callbacks"))
		return CUPTI_ERROR_NOT_SUPPORTED;
	if (domain == CUPTI_CB_DOMAIN_DRIVER_API &&
	    cbid == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel &&
	    is_enabled[domain][cbid] != (bool)enable)
		log_number("DOUBLE_SWITCH_LOG", enable ? 1 : is_in_exit ? 0 : 2, "");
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
	*version = getenv("DOUBLE_CUPTI_12") ? 26 : INTERFACE_VERSION;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiGetContextId(CUcontext context, uint32_t *contextId)
{
	*contextId = context ? context_index(context) + 1 : 0;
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

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t *deviceId)
{
	(void)context;
	*deviceId = 0;
	return CUPTI_SUCCESS;
}

#ifndef PPU
CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t *nodeId)
{
	*nodeId = ((const struct node *)node)->id;
	return CUPTI_SUCCESS;
}
#endif
