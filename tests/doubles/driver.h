/* A CUDA driver that runs on the host, and what the CUPTI double needs of it. */
#pragma once

#include <cuda.h>
#include <cupti.h>
#include <stdbool.h>

#define DOUBLE_UUID_TEXT "GPU-00010203-0405-0607-0809-0a0b0c0d0e0f"
#define CONTEXTS_MAX 8
#define FUNCTIONS_MAX 288

/* The calls that reach a subscriber. */
/* clang-format off */
#define TRACED_CALLS(X) \
	X(cuCtxCreate_v4) \
	X(cuCtxDestroy_v2) \
	X(cuCtxEnablePeerAccess) \
	X(cuCtxSynchronize) \
	X(cuDevicePrimaryCtxGetState) \
	X(cuDevicePrimaryCtxRelease_v2) \
	X(cuDevicePrimaryCtxReset_v2) \
	X(cuDevicePrimaryCtxRetain) \
	X(cuEventElapsedTime) \
	X(cuEventQuery) \
	X(cuEventRecord) \
	X(cuEventSynchronize) \
	X(cuFuncGetAttribute) \
	X(cuFuncSetAttribute) \
	X(cuFuncSetCacheConfig) \
	X(cuGraphAddMemAllocNode) \
	X(cuGraphAddNode_v2) \
	X(cuGraphExecChildGraphNodeSetParams) \
	X(cuGraphExecDestroy) \
	X(cuGraphExecKernelNodeSetParams_v2) \
	X(cuGraphExecUpdate_v2) \
	X(cuGraphInstantiateWithFlags) \
	X(cuGraphLaunch) \
	X(cuGraphNodeSetEnabled) \
	X(cuGraphicsMapResources) \
	X(cuGreenCtxCreate) \
	X(cuImportExternalMemory) \
	X(cuIpcGetMemHandle) \
	X(cuIpcOpenMemHandle_v2) \
	X(cuKernelGetAttribute) \
	X(cuKernelSetAttribute) \
	X(cuLaunchCooperativeKernel) \
	X(cuLaunchHostFunc) \
	X(cuLaunchKernel) \
	X(cuLaunchKernelEx) \
	X(cuMemAllocAsync) \
	X(cuMemAllocManaged) \
	X(cuMemAlloc_v2) \
	X(cuMemCreate) \
	X(cuMemExportToShareableHandle) \
	X(cuMemFreeHost) \
	X(cuMemFree_v2) \
	X(cuMemGetHandleForAddressRange) \
	X(cuMemHostAlloc) \
	X(cuMemHostRegister_v2) \
	X(cuMemHostUnregister) \
	X(cuMemImportFromShareableHandle) \
	X(cuMemMap) \
	X(cuMemPoolExportPointer) \
	X(cuMemPoolImportPointer) \
	X(cuMemPoolSetAccess) \
	X(cuMemPrefetchAsync_v2) \
	X(cuMemSetAccess) \
	X(cuMemcpyAsync) \
	X(cuMemcpyDtoDAsync_v2) \
	X(cuMemcpyDtoH_v2) \
	X(cuMemcpyHtoD_v2) \
	X(cuMemsetD32Async) \
	X(cuModuleGetFunction) \
	X(cuModuleGetGlobal_v2) \
	X(cuModuleLoad) \
	X(cuModuleUnload) \
	X(cuMulticastAddDevice) \
	X(cuMulticastBindAddr) \
	X(cuMulticastBindMem) \
	X(cuPointerSetAttribute) \
	X(cuProfilerStart) \
	X(cuProfilerStop) \
	X(cuStreamBeginCapture_v2) \
	X(cuStreamEndCapture) \
	X(cuStreamQuery) \
	X(cuStreamDestroy_v2) \
	X(cuStreamSynchronize) \
	X(cuStreamWaitEvent) \
	X(cuStreamWaitValue32_v2) \
	X(cuSurfObjectCreate) \
	X(cuSurfRefSetArray)
/* clang-format on */

/* The call that queued some work. */
struct origin {
	uint32_t correlation_id;
	uint64_t time_ns;
	bool is_timed;
};

struct executed_kernel {
	struct origin origin;
	uint64_t threads;
	/* The first number of its array, before it ran. */
	unsigned input;
	bool has_touched_host;
	bool is_in_graph;
	const char *name;
	unsigned blocks;
	CUcontext context;
	/* 0 outside a graph. */
	uint64_t node_id;
	unsigned registers;
	/* Only in the log: when it really ran. */
	int64_t logged_ns;
};

struct driver_observer {
	void (*on_callback)(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);
	void (*on_kernel)(const struct executed_kernel *kernel);
	/* After the subscriber has heard of it. */
	void (*on_context_end)(CUcontext context);
	/* What counts is whether it was so at a kernel's launch. */
	bool times_kernels;
};

extern struct driver_observer driver_observer;

/* For the parts of the driver double itself. */
struct traced_call {
	CUpti_CallbackId id;
	CUpti_CallbackData data;
};

extern _Thread_local struct origin current_origin;

void trace_enter(struct traced_call *call, CUpti_CallbackId id, const char *name,
		 const void *parameters);
CUresult trace_exit(struct traced_call *call, CUresult result);
void trace_resource(CUpti_CallbackId id, CUcontext context, void *descriptor);

#define ENTER(name, ...)                                  \
	struct traced_call call;                          \
	const name##_params parameters = { __VA_ARGS__ }; \
	trace_enter(&call, CUPTI_DRIVER_TRACE_CBID_##name, #name, &parameters)
#define ENTER_BARE(name)         \
	struct traced_call call; \
	trace_enter(&call, CUPTI_DRIVER_TRACE_CBID_##name, #name, NULL)
#define LEAVE(result) trace_exit(&call, result)

/* Frees everything that the context owns. */
void memory_release_all(CUcontext context);
bool memory_is_pinned(CUdeviceptr address);
CUmemGenericAllocationHandle memory_new_handle(void);
/* Without a call that a subscriber would hear of. */
CUdeviceptr memory_allocate_unseen(size_t size);
void memory_free_unseen(CUdeviceptr address);

/* Counts a launch of the kernel so named, or a "copy". True if DOUBLE_FAILING names it. */
bool is_made_to_fail(const char *name);

struct host_kernel {
	const char *name;
	/* Returns the first number that it read. */
	unsigned (*run)(uint64_t first, uint64_t second, unsigned blocks);
	/* Of 64 bits each. */
	size_t word_count;
	/* All its words are one parameter. */
	bool takes_struct;
	/* It ends only once the first number of its array is 1. */
	bool awaits_one;
	/* Where it is loaded. */
	CUcontext context;
	unsigned registers;
};

struct CUctx_st {
	bool is_alive;
	bool has_faulted;
	unsigned references;
	CUpti_ModuleResourceData module;
	/* The module's one global. */
	unsigned *counter;
	struct host_kernel functions[FUNCTIONS_MAX];
	size_t function_count;
};

/* This thread's, or NULL. */
CUcontext context_current(void);
/* Why the current context can do no work, if so. */
CUresult context_status(void);
/* Below CONTEXTS_MAX, and 0 for the primary one. */
unsigned context_index(CUcontext context);

/* A launch, or a node of a graph. */
struct node {
	CUgraphNodeType type;
	const struct host_kernel *kernel;
	uint64_t arguments[20];
	unsigned blocks;
	unsigned threads;
	CUDA_MEMSET_NODE_PARAMS fill;
	CUgraph child;
	bool is_disabled;
	/* Of a graph's node. A clone has its own. */
	uint64_t id;
	/* Of a clone. */
	const struct node *original;
	void *argument_pointers[2];
};

void node_take_arguments(struct node *node, void **parameters, void **extra);
void node_execute(const struct node *node, bool is_in_graph, struct origin origin);

/* False unless the stream is being captured. */
bool graph_capture(CUstream stream, struct node node);
/* For whatever waits for a whole context. */
void graph_spoil_capture(void);

/* Its `run` is NULL if there is none. */
struct host_kernel host_kernel_find(const char *name);
/* That of the kernel which this thread runs. */
extern _Thread_local CUcontext running_context;
/* The array that the last kernel on this thread wrote to. */
extern _Thread_local uint64_t last_written;
