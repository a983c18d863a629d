#include "agent/cuda/driver/calls.h"

#include <string.h>

#include "agent/cuda/intercept/memory_calls.h"
#include "agent/cuda/program/graph.h"

static const char *const harmless_names[] = {
	"CtxGetApiVersion",
	"CtxGetCacheConfig",
	"CtxGetCurrent",
	"CtxGetDevice",
	"CtxGetDevice_v2",
	"CtxGetFlags",
	"CtxGetId",
	"CtxGetLimit",
	"CtxGetSharedMemConfig",
	"CtxGetStreamPriorityRange",
	"CtxPopCurrent_v2",
	"CtxPushCurrent_v2",
	"CtxSetCurrent",
	"DeviceCanAccessPeer",
	"DeviceComputeCapability",
	"DeviceGet",
	"DeviceGetAttribute",
	"DeviceGetByPCIBusId",
	"DeviceGetCount",
	"DeviceGetDefaultMemPool",
	"DeviceGetMemPool",
	"DeviceGetName",
	"DeviceGetP2PAttribute",
	"DeviceGetPCIBusId",
	"DeviceGetProperties",
	"DeviceGetUuid",
	"DeviceGetUuid_v2",
	"DevicePrimaryCtxGetState",
	"DeviceTotalMem_v2",
	"DriverGetVersion",
	"EventCreate",
	"EventDestroy_v2",
	"EventElapsedTime",
	"EventElapsedTime_v2",
	"FuncGetAttribute",
	"FuncGetModule",
	"FuncGetName",
	"FuncGetParamInfo",
	"FuncIsLoaded",
	"FuncLoad",
	"GetErrorName",
	"GetErrorString",
	"GetExportTable",
	"GetProcAddress",
	"GetProcAddress_v2",
	"Init",
	"KernelGetAttribute",
	"KernelGetFunction",
	"KernelGetLibrary",
	"KernelGetName",
	"KernelGetParamInfo",
	"LibraryGetKernel",
	"LibraryGetModule",
	"LibraryLoadData",
	"LibraryLoadFromFile",
	"MemGetAddressRange_v2",
	"MemGetAllocationGranularity",
	"MemHostGetDevicePointer_v2",
	"MemPoolGetAttribute",
	"ModuleGetFunction",
	"ModuleGetLoadingMode",
	"ModuleLoad",
	"ModuleLoadData",
	"ModuleLoadDataEx",
	"ModuleLoadFatBinary",
	"OccupancyAvailableDynamicSMemPerBlock",
	"OccupancyMaxActiveBlocksPerMultiprocessor",
	"OccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
	"OccupancyMaxActiveClusters",
	"OccupancyMaxPotentialBlockSize",
	"OccupancyMaxPotentialBlockSizeWithFlags",
	"OccupancyMaxPotentialClusterSize",
	"PointerGetAttribute",
	"PointerGetAttributes",
	"StreamCreate",
	"StreamCreateWithPriority",
	"StreamGetAttribute",
	"StreamGetCaptureInfo",
	"StreamGetCaptureInfo_v2",
	"StreamGetCaptureInfo_v3",
	"StreamGetCtx",
	"StreamGetCtx_v2",
	"StreamGetDevice",
	"StreamGetFlags",
	"StreamGetId",
	"StreamGetPriority",
	"StreamIsCapturing",
	"TensorMapEncodeIm2col",
	"TensorMapEncodeIm2colWide",
	"TensorMapEncodeTiled",
	"TensorMapReplaceAddress",
	"ThreadExchangeStreamCaptureMode",
};

#define RULE(call_name, call_kind)                            \
	{                                                     \
		.name = (call_name), .kind = CALL_##call_kind \
	}

static const struct call_rule rules[] = {
	RULE("LaunchKernel", LAUNCH),
	RULE("LaunchKernelEx", LAUNCH_EX),
	RULE("LaunchCooperativeKernel", LAUNCH_COOPERATIVE),
	RULE("GraphLaunch", LAUNCH_GRAPH),
	RULE("GraphLaunchWithArguments", UNPROFILED_LAUNCH),
	RULE("SubgridScheduleLaunch", UNPROFILED_LAUNCH),
	RULE("Launch", UNPROFILED_LAUNCH),
	RULE("LaunchCooperativeKernelMultiDevice", UNPROFILED_LAUNCH),
	RULE("LaunchGrid", UNPROFILED_LAUNCH),
	RULE("LaunchGridAsync", UNPROFILED_LAUNCH),
	RULE("LaunchKernelExAD", UNPROFILED_LAUNCH),
	RULE("MemsetD8_v2", FILL_8),
	RULE("MemsetD8Async", FILL_8),
	RULE("MemsetD16_v2", FILL_16),
	RULE("MemsetD16Async", FILL_16),
	RULE("MemsetD32_v2", FILL_32),
	RULE("MemsetD32Async", FILL_32),
	RULE("MemcpyAsync", COPY),
	RULE("MemcpyDtoD_v2", COPY),
	RULE("MemcpyDtoDAsync_v2", COPY),
	RULE("MemcpyDtoHAsync_v2", HOST_COPY),
	RULE("MemcpyHtoD_v2", HOST_COPY),
	RULE("MemcpyHtoDAsync_v2", HOST_COPY),
	RULE("EventRecord", RECORD_EVENT),
	RULE("EventRecordWithFlags", RECORD_EVENT),
	RULE("StreamWaitEvent", JOIN_EVENT),
	RULE("EventQuery", QUERY_EVENT),
	RULE("StreamQuery", QUERY_STREAM),
	RULE("CtxSynchronize", WAIT_CONTEXT),
	RULE("CtxSynchronize_v2", WAIT_CONTEXT),
	RULE("EventSynchronize", WAIT_EVENT),
	RULE("StreamSynchronize", WAIT_STREAM),
	RULE("Memcpy", WAIT_COPY),
	RULE("MemcpyDtoH_v2", WAIT_COPY),
	RULE("LaunchHostFunc", FOREIGN_WORK),
	RULE("LaunchHostFunc_v2", FOREIGN_WORK),
	RULE("StreamAddCallback", FOREIGN_WORK),
	RULE("StreamBatchMemOp", FOREIGN_WORK),
	RULE("StreamBatchMemOp_v2", FOREIGN_WORK),
	RULE("StreamWaitValue32", FOREIGN_WORK),
	RULE("StreamWaitValue32_v2", FOREIGN_WORK),
	RULE("StreamWaitValue64", FOREIGN_WORK),
	RULE("StreamWaitValue64_v2", FOREIGN_WORK),
	RULE("WaitExternalSemaphoresAsync", FOREIGN_WORK),
	RULE("FuncSetAttribute", SET_FUNCTION_ATTRIBUTE),
	RULE("KernelSetAttribute", SET_KERNEL_ATTRIBUTE),
	RULE("StreamBeginCapture", BEGIN_CAPTURE),
	RULE("StreamBeginCapture_v2", BEGIN_CAPTURE),
	RULE("StreamBeginCaptureToGraph", BEGIN_CAPTURE),
	RULE("StreamBeginCaptureToCig", BEGIN_CAPTURE),
	RULE("StreamEndCapture", END_CAPTURE),
	RULE("StreamEndCaptureToCig", END_CAPTURE),
	RULE("LibraryUnload", UNLOAD),
	RULE("ModuleUnload", UNLOAD),
	RULE("CtxDestroy", DESTROY_CONTEXT),
	RULE("CtxDestroy_v2", DESTROY_CONTEXT),
	RULE("CtxDetach", DESTROY_CONTEXT),
	RULE("DevicePrimaryCtxRelease", DESTROY_CONTEXT),
	RULE("DevicePrimaryCtxRelease_v2", DESTROY_CONTEXT),
	RULE("DevicePrimaryCtxReset", DESTROY_CONTEXT),
	RULE("DevicePrimaryCtxReset_v2", DESTROY_CONTEXT),
	RULE("GreenCtxDestroy", DESTROY_CONTEXT),
	RULE("ProfilerStart", PROFILER_START),
	RULE("ProfilerStop", PROFILER_STOP),
	{ 0 },
};

static const struct call_rule closing_rule = RULE("", CLOSING);
static const struct call_rule harmless_rule = RULE("", HARMLESS);

static struct {
	const struct call_rule *rule;
	bool uses_per_thread_stream;
	bool is_asynchronous;
} calls[CALLBACK_ID_LIMIT];

static bool is_named(const char *name, size_t length, const char *candidate)
{
	return !strncmp(name, candidate, length) && !candidate[length];
}

static const struct call_rule *find_rule(const char *name, size_t length)
{
	const struct call_rule *const tables[] = { rules, memory_call_rules, graph_call_rules };

	for (size_t i = 0; i < COUNT_OF(harmless_names); i++)
		if (is_named(name, length, harmless_names[i]))
			return &harmless_rule;
	for (size_t i = 0; i < COUNT_OF(tables); i++)
		for (const struct call_rule *rule = tables[i]; rule->name; rule++)
			if (is_named(name, length, rule->name))
				return rule;
	return &closing_rule;
}

static void classify(CUpti_CallbackId id, const char *full_name)
{
	/* Both "cu" and the PPU's "hg" are two letters. */
	const char *name = full_name + strnlen(full_name, 2);
	const char *suffix = strstr(name, "_ptsz");

	if (!suffix)
		suffix = strstr(name, "_ptds");
	calls[id].rule = find_rule(name, suffix ? (size_t)(suffix - name) : strlen(name));
	calls[id].uses_per_thread_stream = suffix != NULL;
	calls[id].is_asynchronous = strstr(name, "Async") != NULL;
}

static bool is_of_interest(enum call_kind kind)
{
	if (settings->trace_kinds)
		return kind == CALL_PROFILER_START || kind == CALL_PROFILER_STOP ||
		       kind == CALL_BEGIN_CAPTURE || kind == CALL_END_CAPTURE ||
		       kind == CALL_FOREIGN_WORK || kind == CALL_DESTROY_CONTEXT;
	return call_orders(kind) ? settings->replay_mode == ACU__SETTINGS__REPLAY_MODE__RANGE
				 : kind != CALL_HARMLESS;
}

unsigned calls_subscribe(CUpti_SubscriberHandle subscriber)
{
	unsigned enabled = 0;

	/* One by one, since enabling a whole domain can hide the failure of single ids. */
	for (CUpti_CallbackId id = 1; id < CALLBACK_ID_LIMIT; id++) {
		const char *name = NULL;

		if (api.cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) || !name)
			continue;
		classify(id, name);
		if (is_of_interest(calls[id].rule->kind))
			enabled += !api.cuptiEnableCallback(1, subscriber,
							    CUPTI_CB_DOMAIN_DRIVER_API, id);
	}
	return enabled;
}

const struct call_rule *calls_rule(CUpti_CallbackId id)
{
	return id < CALLBACK_ID_LIMIT && calls[id].rule ? calls[id].rule : &closing_rule;
}

CUstream calls_resolve_stream(CUpti_CallbackId id, CUstream stream)
{
	return !stream && calls[id].uses_per_thread_stream ? CU_STREAM_PER_THREAD : stream;
}

bool calls_is_asynchronous(CUpti_CallbackId id)
{
	return calls[id].is_asynchronous;
}

void calls_unsubscribe(CUpti_SubscriberHandle subscriber)
{
	for (CUpti_CallbackId id = 1; id < CALLBACK_ID_LIMIT; id++)
		if (calls[id].rule)
			api.cuptiEnableCallback(0, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
}

bool call_ends_capture(enum call_kind kind, CUresult result)
{
	if (kind == CALL_BEGIN_CAPTURE)
		return result != CUDA_SUCCESS;
	/* A capture that went wrong is over too, unless the call itself was a mistake. */
	return kind == CALL_END_CAPTURE && result != CUDA_ERROR_ILLEGAL_STATE &&
	       result != CUDA_ERROR_INVALID_VALUE &&
	       result != CUDA_ERROR_STREAM_CAPTURE_UNMATCHED &&
	       result != CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
}
