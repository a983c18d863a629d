/* The driver and CUPTI functions that the agent calls, bound at run time. */
#pragma once

#include <cuda.h>
#include <cupti.h>
#include <cupti_pcsampling.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_sass_metrics.h>
#include <cupti_target.h>
#include <stdbool.h>

#include "agent.pb-c.h"
#include "proto/support/library.h"

/* Well beyond any CUPTI, so that calls newer than our headers close windows too. */
#define CALLBACK_ID_LIMIT 2048

/* Enough to time launches and describe them. */
#define DRIVER_FUNCTIONS(X)                                      \
	X(cuCtxGetDevice, REQUIRED)                              \
	X(cuCtxPopCurrent, REQUIRED)                             \
	X(cuCtxPushCurrent, REQUIRED)                            \
	X(cuCtxSynchronize, REQUIRED)                            \
	X(cuDeviceGetAttribute, REQUIRED)                        \
	X(cuDeviceGetName, REQUIRED)                             \
	X(cuDeviceGetUuid_v2, OPTIONAL)                          \
	X(cuDevicePrimaryCtxGetState, OPTIONAL)                  \
	X(cuDeviceTotalMem, OPTIONAL)                            \
	X(cuFuncGetAttribute, REQUIRED)                          \
	X(cuFuncGetName, OPTIONAL)                               \
	X(cuFuncLoad, OPTIONAL)                                  \
	X(cuKernelGetFunction, OPTIONAL)                         \
	X(cuOccupancyMaxActiveBlocksPerMultiprocessor, OPTIONAL) \
	X(cuStreamGetAttribute, OPTIONAL)                        \
	X(cuStreamGetCaptureInfo_v3, OPTIONAL)                   \
	X(cuStreamGetCtx, OPTIONAL)                              \
	X(cuStreamIsCapturing, REQUIRED)

#define CUPTI_FUNCTIONS(X)                                      \
	X(cuptiActivityConfigureUnifiedMemoryCounter, OPTIONAL) \
	X(cuptiActivityDisable, REQUIRED)                       \
	X(cuptiActivityEnable, REQUIRED)                        \
	X(cuptiActivityFlushAll, REQUIRED)                      \
	X(cuptiActivityGetNumDroppedRecords, OPTIONAL)          \
	X(cuptiGetDeviceId, OPTIONAL)                           \
	X(cuptiGetTimestamp, OPTIONAL)                          \
	X(cuptiSetThreadIdType, OPTIONAL)                       \
	X(cuptiActivityGetNextRecord, REQUIRED)                 \
	X(cuptiActivityRegisterCallbacks, REQUIRED)             \
	X(cuptiEnableCallback, REQUIRED)                        \
	X(cuptiGetCallbackName, REQUIRED)                       \
	X(cuptiGetContextId, OPTIONAL)                          \
	X(cuptiGetGraphNodeId, OPTIONAL)                        \
	X(cuptiGetResultString, REQUIRED)                       \
	X(cuptiGetStreamIdEx, OPTIONAL)                         \
	X(cuptiGetVersion, REQUIRED)                            \
	X(cuptiSubscribe, REQUIRED)

/* Enough to flush the caches. */
#define MEMORY_FUNCTIONS(X)       \
	X(cuMemAlloc, REQUIRED)   \
	X(cuMemFree, REQUIRED)    \
	X(cuMemGetInfo, REQUIRED) \
	X(cuMemsetD8Async, REQUIRED)

/* What counters and replay need on top of that. */
#define REPLAY_DRIVER_FUNCTIONS(X)         \
	X(cuCtxRecordEvent, REQUIRED)      \
	X(cuEventCreate, REQUIRED)         \
	X(cuEventDestroy, REQUIRED)        \
	X(cuEventElapsedTime, OPTIONAL)    \
	X(cuEventQuery, REQUIRED)          \
	X(cuEventRecord, REQUIRED)         \
	X(cuEventSynchronize, REQUIRED)    \
	X(cuFuncGetModule, REQUIRED)       \
	X(cuFuncGetParamInfo, REQUIRED)    \
	X(cuFuncSetAttribute, REQUIRED)    \
	X(cuKernelGetAttribute, REQUIRED)  \
	X(cuKernelSetAttribute, REQUIRED)  \
	X(cuLaunchKernelEx, REQUIRED)      \
	X(cuMemFreeHost, REQUIRED)         \
	X(cuMemGetAddressRange, REQUIRED)  \
	X(cuMemHostAlloc, REQUIRED)        \
	X(cuMemcpyAsync, REQUIRED)         \
	X(cuMemcpyDtoHAsync, REQUIRED)     \
	X(cuMemcpyHtoDAsync, REQUIRED)     \
	X(cuMemsetD16Async, REQUIRED)      \
	X(cuMemsetD32Async, REQUIRED)      \
	X(cuModuleGetFunction, REQUIRED)   \
	X(cuModuleGetGlobal, REQUIRED)     \
	X(cuModuleLoadData, REQUIRED)      \
	X(cuPointerGetAttribute, REQUIRED) \
	X(cuStreamCreate, REQUIRED)        \
	X(cuStreamDestroy, REQUIRED)       \
	X(cuStreamQuery, REQUIRED)         \
	X(cuStreamSynchronize, REQUIRED)   \
	X(cuStreamWaitEvent, REQUIRED)

#define REPLAY_CUPTI_FUNCTIONS(X)                                 \
	X(cuptiRangeProfilerEnable, REQUIRED)                     \
	X(cuptiDeviceGetChipName, REQUIRED)                       \
	X(cuptiFinalize, REQUIRED)                                \
	X(cuptiProfilerInitialize, REQUIRED)                      \
	X(cuptiRangeProfilerCounterDataImageInitialize, REQUIRED) \
	X(cuptiRangeProfilerDecodeData, REQUIRED)                 \
	X(cuptiRangeProfilerDisable, REQUIRED)                    \
	X(cuptiRangeProfilerGetCounterDataInfo, REQUIRED)         \
	X(cuptiRangeProfilerGetCounterDataSize, REQUIRED)         \
	X(cuptiRangeProfilerPopRange, REQUIRED)                   \
	X(cuptiRangeProfilerPushRange, REQUIRED)                  \
	X(cuptiRangeProfilerSetConfig, REQUIRED)                  \
	X(cuptiRangeProfilerStart, REQUIRED)                      \
	X(cuptiRangeProfilerStop, REQUIRED)

/* Deprecated since CUPTI 13.0. Without them, a pass counts all of its kernels. */
#define SELECTION_FUNCTIONS(X)                                               \
	X(cuptiProfilerBeginPass, REQUIRED)                                  \
	X(cuptiProfilerBeginSession, REQUIRED)                               \
	X(cuptiProfilerCounterDataImageCalculateScratchBufferSize, REQUIRED) \
	X(cuptiProfilerCounterDataImageInitializeScratchBuffer, REQUIRED)    \
	X(cuptiProfilerDisableProfiling, REQUIRED)                           \
	X(cuptiProfilerEnableProfiling, REQUIRED)                            \
	X(cuptiProfilerEndPass, REQUIRED)                                    \
	X(cuptiProfilerEndSession, REQUIRED)                                 \
	X(cuptiProfilerFlushCounterData, REQUIRED)                           \
	X(cuptiProfilerSetConfig, REQUIRED)                                  \
	X(cuptiProfilerUnsetConfig, REQUIRED)

/* Without all of these, graphs are not profiled. */
#define GRAPH_FUNCTIONS(X)                         \
	X(cuGraphChildGraphNodeGetGraph, REQUIRED) \
	X(cuGraphClone, REQUIRED)                  \
	X(cuGraphDestroy, REQUIRED)                \
	X(cuGraphGetEdges_v2, REQUIRED)            \
	X(cuGraphGetNodes, REQUIRED)               \
	X(cuGraphKernelNodeGetAttribute, REQUIRED) \
	X(cuGraphKernelNodeGetParams, REQUIRED)    \
	X(cuGraphKernelNodeSetParams, REQUIRED)    \
	X(cuGraphLaunch, REQUIRED)                 \
	X(cuGraphMemcpyNodeGetParams, REQUIRED)    \
	X(cuGraphMemcpyNodeSetParams, REQUIRED)    \
	X(cuGraphMemsetNodeGetParams, REQUIRED)    \
	X(cuGraphMemsetNodeSetParams, REQUIRED)    \
	X(cuGraphNodeFindInClone, REQUIRED)        \
	X(cuGraphNodeGetType, REQUIRED)            \
	X(cuGraphNodeSetParams, OPTIONAL)          \
	X(cuGraphUpload, REQUIRED)

#define WARP_SAMPLING_FUNCTIONS(X)                            \
	X(cuptiPCSamplingEnable, REQUIRED)                    \
	X(cuptiPCSamplingDisable, REQUIRED)                   \
	X(cuptiPCSamplingGetData, REQUIRED)                   \
	X(cuptiPCSamplingGetNumStallReasons, REQUIRED)        \
	X(cuptiPCSamplingGetStallReasons, REQUIRED)           \
	X(cuptiPCSamplingSetConfigurationAttribute, REQUIRED) \
	X(cuptiPCSamplingStart, REQUIRED)                     \
	X(cuptiPCSamplingStop, REQUIRED)                      \
	X(cuptiGetCubinCrc, OPTIONAL)

#define INSTRUCTION_COUNT_FUNCTIONS(X)                 \
	X(cuptiSassMetricsEnable, REQUIRED)            \
	X(cuptiSassMetricsDisable, REQUIRED)           \
	X(cuptiSassMetricsFlushData, REQUIRED)         \
	X(cuptiSassMetricsGetDataProperties, REQUIRED) \
	X(cuptiSassMetricsGetProperties, REQUIRED)     \
	X(cuptiSassMetricsSetConfig, REQUIRED)         \
	X(cuptiSassMetricsUnsetConfig, REQUIRED)

struct cuda_api {
	DRIVER_FUNCTIONS(LIBRARY_MEMBER)
	CUPTI_FUNCTIONS(LIBRARY_MEMBER)
	MEMORY_FUNCTIONS(LIBRARY_MEMBER)
	REPLAY_DRIVER_FUNCTIONS(LIBRARY_MEMBER)
	REPLAY_CUPTI_FUNCTIONS(LIBRARY_MEMBER)
	SELECTION_FUNCTIONS(LIBRARY_MEMBER)
	GRAPH_FUNCTIONS(LIBRARY_MEMBER)
	WARP_SAMPLING_FUNCTIONS(LIBRARY_MEMBER)
	INSTRUCTION_COUNT_FUNCTIONS(LIBRARY_MEMBER)
	bool is_loaded;
	/* From cuptiGetVersion(). */
	uint32_t version;
	bool has_memory;
	bool has_selection;
	bool has_graphs;
	bool has_warp_sampling;
	bool has_instruction_counts;
	/* Empty if the replay functions are all there. */
	char why_no_replay[160];
};

/* Written once, by the first api_load(). */
extern struct cuda_api api;

/* Tells the worker why, if it fails. */
bool api_load(const Acu__Welcome *welcome);

static inline bool api_can_replay(void)
{
	return !*api.why_no_replay;
}

const char *api_result_name(CUptiResult result);
