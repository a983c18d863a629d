#include "agent/cuda/intercept/call_table.h"

#include <string.h>

#include "agent/cuda/intercept/memory_calls.h"
#include "agent/cuda/program/graph.h"
#include "agent/cuda/program/program.h"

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

/* As when another library's runtime starts. */
static bool retains_active_context(struct program *program, const CUpti_CallbackData *call)
{
	const cuDevicePrimaryCtxRetain_params *parameters = call->functionParams;
	unsigned flags;
	int is_active;

	/* Another thread's call may hold the driver's lock on that context, and wait for ours. */
	return api.cuDevicePrimaryCtxGetState && call_lock_is_quiet(&program->lock) &&
	       !api.cuDevicePrimaryCtxGetState(parameters->dev, &flags, &is_active) && is_active;
}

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
	RULE("EventElapsedTime", TIME_EVENTS),
	RULE("EventElapsedTime_v2", TIME_EVENTS),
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
	RULE("FuncSetCacheConfig", SET_CACHE_CONFIG),
	/* They would show a limit of shared memory that a replay has raised. */
	RULE("FuncGetAttribute", OBSERVED),
	RULE("KernelGetAttribute", OBSERVED),
	RULE("OccupancyAvailableDynamicSMemPerBlock", OBSERVED),
	RULE("OccupancyMaxActiveBlocksPerMultiprocessor", OBSERVED),
	RULE("OccupancyMaxActiveBlocksPerMultiprocessorWithFlags", OBSERVED),
	RULE("OccupancyMaxActiveClusters", OBSERVED),
	RULE("OccupancyMaxPotentialBlockSize", OBSERVED),
	RULE("OccupancyMaxPotentialBlockSizeWithFlags", OBSERVED),
	RULE("OccupancyMaxPotentialClusterSize", OBSERVED),
	RULE("StreamDestroy", DESTROY_STREAM),
	RULE("StreamDestroy_v2", DESTROY_STREAM),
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
	{ "DevicePrimaryCtxRetain", .is_harmless = retains_active_context },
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

static bool begins_with(const char *name, const char *start)
{
	return !strncmp(name, start, strlen(start));
}

static struct call_type classify(const char *full_name)
{
	/* Both "cu" and the PPU's "hg" are two letters. */
	const char *name = full_name + strnlen(full_name, 2);
	const char *suffix = strstr(name, "_ptsz");
	bool is_copy = begins_with(name, "Memcpy"), is_asynchronous = strstr(name, "Async");

	if (!suffix)
		suffix = strstr(name, "_ptds");

	size_t length = suffix ? (size_t)(suffix - name) : strlen(name);
	return (struct call_type){
		.rule = find_rule(name, length),
		.may_return_early = is_named(name, length, "Memcpy"),
		.uses_per_thread_stream = suffix != NULL,
		.is_asynchronous = is_asynchronous,
		.gives_work = is_copy || begins_with(name, "Memset") ||
			      begins_with(name, "GraphLaunch") ||
			      (begins_with(name, "Launch") && !strstr(name, "HostFunc")),
		.allocates_managed = begins_with(name, "MemAllocManaged"),
		.is_for_graphs = begins_with(name, "Graph"),
		.launches_one_kernel = begins_with(name, "LaunchKernel"),
		.may_wait = strstr(name, "Synchronize") || (is_copy && !is_asynchronous) ||
			    begins_with(name, "EventQuery") || begins_with(name, "StreamQuery"),
	};
}

void call_table_init(struct call_table *table, CUpti_SubscriberHandle subscriber)
{
	table->subscriber = subscriber;
	for (CUpti_CallbackId id = 1; id < CALLBACK_ID_LIMIT; id++) {
		const char *name = NULL;

		if (!api.cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) && name)
			table->types[id] = classify(name);
	}
}

const struct call_type *call_table_find(const struct call_table *table, CUpti_CallbackId id)
{
	static const struct call_type unknown = { .rule = &closing_rule };

	return id < CALLBACK_ID_LIMIT && table->types[id].rule ? &table->types[id] : &unknown;
}

static bool is_in_group(const struct call_type *type, enum call_group group)
{
	enum call_kind kind = type->rule->kind;

	switch (group) {
	case CALLS_FOR_PROFILES:
		return kind != CALL_HARMLESS;
	case CALLS_FOR_TRACES:
		return kind == CALL_PROFILER_START || kind == CALL_PROFILER_STOP ||
		       kind == CALL_BEGIN_CAPTURE || kind == CALL_END_CAPTURE ||
		       kind == CALL_FOREIGN_WORK || kind == CALL_DESTROY_CONTEXT;
	case CALLS_FOR_WORK:
		return call_is_for_work(type);
	case CALLS_THAT_GIVE_WORK:
		return type->gives_work;
	case CALLS_THAT_LAUNCH:
		return call_launches(kind);
	case CALLS_FOR_MIGRATIONS:
		return type->allocates_managed;
	default:
		return true;
	}
}

struct switch_count call_table_switch(struct call_table *table, enum call_group group, bool is_on)
{
	struct switch_count count = { 0 };
	bool has_work = false;

	/* One by one, since enabling a whole domain can hide the failure of single ids. */
	for (CUpti_CallbackId id = 1; id < CALLBACK_ID_LIMIT; id++) {
		if (!table->types[id].rule || !is_in_group(&table->types[id], group))
			continue;
		if (api.cuptiEnableCallback(is_on, table->subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
					    id))
			count.refused++;
		else
			count.switched++;
		has_work |= call_is_for_work(&table->types[id]);
	}
	if (is_on && has_work)
		table->is_work_muted = false;
	return count;
}

/* A call counts itself before it looks, so either it sees the muting or that sees the call. */
bool call_table_open_work(struct call_table *table)
{
	table->open_work_calls++;
	if (!table->is_work_muted)
		return true;
	call_table_close_work(table);
	return false;
}

void call_table_close_work(struct call_table *table)
{
	table->open_work_calls--;
}

void call_table_mute_work(struct call_table *table)
{
	table->is_work_muted = true;
}

void call_table_turn_work_off(struct call_table *table)
{
	call_table_mute_work(table);
	if (!table->open_work_calls)
		call_table_switch(table, CALLS_FOR_WORK, false);
}
