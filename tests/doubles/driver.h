/* A CUDA driver that runs on the host, at once, and what the CUPTI double needs of it. */
#pragma once

#include <cuda.h>
#include <cupti.h>
#include <stdbool.h>

#define DOUBLE_UUID_TEXT "GPU-00010203-0405-0607-0809-0a0b0c0d0e0f"

/* The calls that reach a subscriber. */
/* clang-format off */
#define TRACED_CALLS(X) \
	X(cuCtxSynchronize) \
	X(cuDevicePrimaryCtxReset_v2) \
	X(cuDevicePrimaryCtxRetain) \
	X(cuEventRecord) \
	X(cuFuncSetAttribute) \
	X(cuGraphExecDestroy) \
	X(cuGraphExecKernelNodeSetParams_v2) \
	X(cuGraphExecUpdate_v2) \
	X(cuGraphInstantiateWithFlags) \
	X(cuGraphLaunch) \
	X(cuGraphNodeSetEnabled) \
	X(cuIpcGetMemHandle) \
	X(cuLaunchCooperativeKernel) \
	X(cuLaunchHostFunc) \
	X(cuLaunchKernel) \
	X(cuLaunchKernelEx) \
	X(cuMemAllocAsync) \
	X(cuMemAllocManaged) \
	X(cuMemAlloc_v2) \
	X(cuMemCreate) \
	X(cuMemFree_v2) \
	X(cuMemHostAlloc) \
	X(cuMemHostRegister_v2) \
	X(cuMemMap) \
	X(cuMemSetAccess) \
	X(cuMemcpyDtoDAsync_v2) \
	X(cuMemcpyDtoH_v2) \
	X(cuMemcpyHtoD_v2) \
	X(cuMemsetD32Async) \
	X(cuModuleGetFunction) \
	X(cuModuleGetGlobal_v2) \
	X(cuModuleLoad) \
	X(cuModuleUnload) \
	X(cuProfilerStart) \
	X(cuProfilerStop) \
	X(cuStreamBeginCapture_v2) \
	X(cuStreamEndCapture) \
	X(cuStreamSynchronize) \
	X(cuStreamWaitEvent) \
	X(cuStreamWaitValue32_v2)
/* clang-format on */

struct executed_kernel {
	uint32_t correlation_id;
	uint64_t threads;
	/* The first number of its array, before it ran. */
	unsigned input;
	bool has_touched_host;
	bool is_in_graph;
	const char *name;
	unsigned blocks;
};

struct driver_observer {
	void (*on_callback)(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);
	void (*on_kernel)(const struct executed_kernel *kernel);
};

extern struct driver_observer driver_observer;

/* For the parts of the driver double itself. */
struct traced_call {
	CUpti_CallbackId id;
	CUpti_CallbackData data;
};

extern CUcontext the_context;
extern _Thread_local uint32_t current_correlation_id;

void trace_enter(struct traced_call *call, CUpti_CallbackId id, const char *name,
		 const void *parameters);
CUresult trace_exit(struct traced_call *call, CUresult result);
void trace_resource(CUpti_CallbackId id, void *descriptor);

#define ENTER(name, ...)                                  \
	struct traced_call call;                          \
	const name##_params parameters = { __VA_ARGS__ }; \
	trace_enter(&call, CUPTI_DRIVER_TRACE_CBID_##name, #name, &parameters)
#define ENTER_BARE(name)         \
	struct traced_call call; \
	trace_enter(&call, CUPTI_DRIVER_TRACE_CBID_##name, #name, NULL)
#define LEAVE(result) trace_exit(&call, result)

/* Frees everything that the context owns. */
void memory_reset(void);
bool memory_is_pinned(CUdeviceptr address);
CUdeviceptr memory_allocate_global(size_t size);
void memory_free_global(CUdeviceptr address);

/* Whether a kernel has faulted in this context. */
extern bool has_faulted;

struct host_kernel {
	const char *name;
	/* Returns the first number that it read. */
	unsigned (*run)(uint64_t first, uint64_t second, unsigned blocks);
	size_t parameter_count;
};

/* A launch, or a node of a graph. */
struct node {
	CUgraphNodeType type;
	const struct host_kernel *kernel;
	uint64_t arguments[2];
	unsigned blocks;
	unsigned threads;
	CUDA_MEMSET_NODE_PARAMS fill;
	bool is_disabled;
	/* Of a clone. */
	const struct node *original;
	void *argument_pointers[2];
};

void node_execute(const struct node *node, bool is_in_graph);

/* False unless the stream is being captured. */
bool graph_capture(CUstream stream, struct node node);

const struct host_kernel *host_kernel_find(const char *name);
extern unsigned *host_counter;
/* The array that the last kernel of this thread wrote to. */
extern _Thread_local uint64_t last_written;
