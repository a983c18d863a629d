/*
 * The driver double's modules and launches.
 *
 * DOUBLE_BUSY_LOADER  looking up a global waits for another thread, which announces a module
 * DOUBLE_LAZY_LOAD    a function's first use makes every stream wait for the work before it
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/doubles/driver_queue.h"

#define CUBIN_MAX_BYTES (1 << 20)
#define MAX_BLOCK_THREADS 1024
#define REGISTERS_PER_THREAD 40

static char cubins[CONTEXTS_MAX][CUBIN_MAX_BYTES];
/* Of all kernels. That of functions overrides the other once it is set. */
static atomic_int kernel_shared_limit = 48 << 10, function_shared_limit = -1;

static int shared_limit(void)
{
	return function_shared_limit < 0 ? kernel_shared_limit : function_shared_limit;
}

/* A context has one such module at a time. */
CUresult cuModuleLoad(CUmodule *module, const char *fname)
{
	static atomic_uint last_id;
	CUcontext context = context_current();

	ENTER(cuModuleLoad, module, fname);
	if (context_status())
		return LEAVE(context_status());

	char *cubin = cubins[context_index(context)];
	FILE *file = fopen(fname, "re");
	if (!file)
		return LEAVE(CUDA_ERROR_FILE_NOT_FOUND);
	context->module =
		(CUpti_ModuleResourceData){ ++last_id, fread(cubin, 1, CUBIN_MAX_BYTES, file),
					    cubin };
	fclose(file);
	/* A global need not fill the allocation that it lies in. */
	context->counter = (unsigned *)memory_allocate_unseen(2 * sizeof(*context->counter));
	*module = (CUmodule)context;
	trace_resource(CUPTI_CBID_RESOURCE_MODULE_LOADED, context, &context->module);
	return LEAVE(CUDA_SUCCESS);
}

CUresult cuModuleUnload(CUmodule hmod)
{
	CUcontext context = (CUcontext)hmod;

	ENTER(cuModuleUnload, hmod);
	queue_wait_for_context(context);
	trace_resource(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, context, &context->module);
	memory_free_unseen((CUdeviceptr)context->counter);
	return LEAVE(CUDA_SUCCESS);
}

static void end_compiler(void)
{
	unsetenv("DOUBLE_WORK_LOG");
}

/* With DOUBLE_COLD_COMPILER, the first PTX loads a library whose exit handler ends the work log. */
CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
	static bool has_compiler;
	(void)image;

	if (getenv("DOUBLE_COLD_COMPILER") && !has_compiler)
		has_compiler = !atexit(end_compiler);
	*module = (CUmodule)context_current();
	trace_resource(CUPTI_CBID_RESOURCE_MODULE_LOADED, context_current(),
		       &(CUpti_ModuleResourceData){ .pCubin = image });
	return context_status();
}

/* "increment@N" is a variant of that kernel, with N registers. */
static CUfunction load_function(CUcontext context, const char *name)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	const char *variant = strchr(name, '@');
	struct host_kernel kernel = host_kernel_find(variant ? "increment" : name);
	size_t i = 0;

	if (!kernel.run)
		return NULL;
	kernel.context = context;
	kernel.registers = variant ? strtoul(variant + 1, NULL, 10) : REGISTERS_PER_THREAD;
	pthread_mutex_lock(&lock);
	while (i < context->function_count && (strcmp(context->functions[i].name, kernel.name) ||
					       context->functions[i].registers != kernel.registers))
		i++;
	if (i == context->function_count && getenv("DOUBLE_LAZY_LOAD"))
		queue_add_barrier(context);
	if (i == context->function_count && i < FUNCTIONS_MAX)
		context->functions[context->function_count++] = kernel;
	pthread_mutex_unlock(&lock);
	return i < FUNCTIONS_MAX ? (CUfunction)&context->functions[i] : NULL;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
	ENTER(cuModuleGetFunction, hfunc, hmod, name);
	*hfunc = load_function((CUcontext)hmod, name);
	return LEAVE(*hfunc ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND);
}

static void *announce_other_module(void *context)
{
	trace_resource(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, context,
		       &(CUpti_ModuleResourceData){ 0 });
	return NULL;
}

CUresult cuModuleGetGlobal(CUdeviceptr *dptr, size_t *bytes, CUmodule hmod, const char *name)
{
	pthread_t loader;

	ENTER(cuModuleGetGlobal_v2, dptr, bytes, hmod, name);
	if (getenv("DOUBLE_BUSY_LOADER") &&
	    !pthread_create(&loader, NULL, announce_other_module, hmod))
		pthread_join(loader, NULL);
	*dptr = (CUdeviceptr)((CUcontext)hmod)->counter;
	if (bytes)
		*bytes = sizeof(unsigned);
	return LEAVE(strcmp(name, "counter") ? CUDA_ERROR_NOT_FOUND : CUDA_SUCCESS);
}

CUresult cuFuncGetModule(CUmodule *hmod, CUfunction hfunc)
{
	*hmod = (CUmodule)((const struct host_kernel *)hfunc)->context;
	return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction hfunc)
{
	*name = ((const struct host_kernel *)hfunc)->name;
	return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *pi, CUfunction_attribute attrib, CUfunction hfunc)
{
	const struct host_kernel *kernel = (const void *)hfunc;

	ENTER(cuFuncGetAttribute, pi, attrib, hfunc);
	*pi = attrib == CU_FUNC_ATTRIBUTE_NUM_REGS ? (int)kernel->registers : 0;
	if (attrib == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
		*pi = shared_limit();
	return LEAVE(CUDA_SUCCESS);
}

CUresult cuFuncSetAttribute(CUfunction hfunc, CUfunction_attribute attrib, int value)
{
	ENTER(cuFuncSetAttribute, hfunc, attrib, value);
	if (attrib == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
		function_shared_limit = value;
	return LEAVE(CUDA_SUCCESS);
}

CUresult cuFuncSetCacheConfig(CUfunction hfunc, CUfunc_cache config)
{
	ENTER(cuFuncSetCacheConfig, hfunc, config);
	return LEAVE(CUDA_SUCCESS);
}

/* A function's handle also serves as its kernel's. */
CUresult cuKernelGetAttribute(int *pi, CUfunction_attribute attrib, CUkernel kernel, CUdevice dev)
{
	ENTER(cuKernelGetAttribute, pi, attrib, kernel, dev);
	*pi = attrib == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ? kernel_shared_limit : 0;
	return LEAVE(CUDA_SUCCESS);
}

CUresult cuKernelSetAttribute(CUfunction_attribute attrib, int val, CUkernel kernel, CUdevice dev)
{
	ENTER(cuKernelSetAttribute, attrib, val, kernel, dev);
	if (attrib == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
		kernel_shared_limit = val;
	return LEAVE(CUDA_SUCCESS);
}

CUresult cuFuncGetParamInfo(CUfunction func, size_t paramIndex, size_t *paramOffset,
			    size_t *paramSize)
{
	const struct host_kernel *kernel = (const struct host_kernel *)func;
	size_t count = kernel->takes_struct ? 1 : kernel->word_count;

	*paramSize = kernel->word_count / count * sizeof(uint64_t);
	*paramOffset = paramIndex * *paramSize;
	return paramIndex < count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

void node_take_arguments(struct node *node, void **parameters, void **extra)
{
	if (parameters && !node->kernel->takes_struct)
		for (size_t i = 0; i < node->kernel->word_count; i++)
			memcpy(&node->arguments[i], parameters[i], sizeof(uint64_t));
	else if (node->kernel->word_count)
		memcpy(node->arguments, parameters ? *parameters : extra[1],
		       node->kernel->word_count * sizeof(uint64_t));
}

void node_execute(const struct node *node, bool is_in_graph, struct origin origin)
{
	running_context = node->kernel->context;

	unsigned input = node->kernel->run(node->arguments[0], node->arguments[1], node->blocks);
	const struct executed_kernel executed = {
		origin,       (uint64_t)node->blocks * node->threads,
		input,        memory_is_pinned(last_written),
		is_in_graph,  node->kernel->name,
		node->blocks, running_context,
		node->id,     .registers = node->kernel->registers
	};

	if (driver_observer.on_kernel)
		driver_observer.on_kernel(&executed);
}

/* With DOUBLE_CACHE_POLICY the default stream has one, and `increment` runs only under it. */
CUresult cuStreamGetAttribute(CUstream hStream, CUstreamAttrID attr, CUstreamAttrValue *value_out)
{
	bool is_default = !hStream || hStream == CU_STREAM_LEGACY;

	*value_out = (CUstreamAttrValue){ 0 };
	if (attr == CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW && is_default &&
	    getenv("DOUBLE_CACHE_POLICY"))
		value_out->accessPolicyWindow.num_bytes = 4096;
	return CUDA_SUCCESS;
}

static bool lacks_cache_policy(const CUlaunchConfig *config, const char *kernel)
{
	CUstreamAttrValue policy;

	if (!getenv("DOUBLE_CACHE_POLICY") || strcmp(kernel, "increment") != 0)
		return false;
	cuStreamGetAttribute(config->hStream, CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW, &policy);
	for (unsigned i = 0; i < config->numAttrs; i++)
		if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW)
			policy = config->attrs[i].value;
	return !policy.accessPolicyWindow.num_bytes;
}

static CUresult launch(const CUlaunchConfig *config, CUfunction function, void **parameters,
		       void **extra)
{
	struct node node = { CU_GRAPH_NODE_TYPE_KERNEL, (const struct host_kernel *)function,
			     .blocks = config->gridDimX, .threads = config->blockDimX };

	if (context_status())
		return context_status();
	if (node.kernel->context != context_current())
		return CUDA_ERROR_INVALID_HANDLE;
	if (is_made_to_fail(node.kernel->name) || lacks_cache_policy(config, node.kernel->name))
		return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
	if (node.threads > MAX_BLOCK_THREADS || config->sharedMemBytes > (unsigned)shared_limit())
		return CUDA_ERROR_INVALID_VALUE;
	node_take_arguments(&node, parameters, extra);
	if (graph_capture(config->hStream, node))
		return CUDA_SUCCESS;
	trace_resource(CUPTI_CBID_RESOURCE_MODULE_PROFILED, node.kernel->context,
		       &node.kernel->context->module);

	const unsigned *awaited = node.kernel->awaits_one ? (unsigned *)node.arguments[0] : NULL;
	return queue_add(config->hStream,
			 (struct work){ .node = node, .awaited = awaited, .awaited_value = 1 });
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **kernelParams,
			  void **extra)
{
	ENTER(cuLaunchKernelEx, config, f, kernelParams, extra);
	return LEAVE(launch(config, f, kernelParams, extra));
}

#define SHAPE gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes, hStream

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
			unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
			unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
			void **extra)
{
	ENTER(cuLaunchKernel, f, SHAPE, kernelParams, extra);
	return LEAVE(launch(&(CUlaunchConfig){ SHAPE, NULL, 0 }, f, kernelParams, extra));
}

CUresult cuLaunchCooperativeKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY,
				   unsigned gridDimZ, unsigned blockDimX, unsigned blockDimY,
				   unsigned blockDimZ, unsigned sharedMemBytes, CUstream hStream,
				   void **kernelParams)
{
	ENTER(cuLaunchCooperativeKernel, f, SHAPE, kernelParams);
	if (!kernelParams)
		return LEAVE(CUDA_ERROR_INVALID_VALUE);
	return LEAVE(launch(&(CUlaunchConfig){ SHAPE, NULL, 0 }, f, kernelParams, NULL));
}

CUresult cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void *userData)
{
	ENTER(cuLaunchHostFunc, hStream, fn, userData);
	if (graph_capture(hStream, (struct node){ .type = CU_GRAPH_NODE_TYPE_HOST }))
		return LEAVE(CUDA_SUCCESS);
	return LEAVE(queue_add(hStream, (struct work){ .function = fn, .argument = userData }));
}

CUresult cuFuncLoad(CUfunction function)
{
	return function ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}
