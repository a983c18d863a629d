/* The driver double's modules and launches. */
#include <stdio.h>
#include <string.h>

#include "tests/doubles/driver.h"

#define CUBIN_MAX_BYTES (1 << 20)
#define MAX_BLOCK_THREADS 1024
#define REGISTERS_PER_THREAD 40

static char cubin[CUBIN_MAX_BYTES];
static CUpti_ModuleResourceData loaded = { .pCubin = cubin };
static unsigned shared_limit = 48 << 10;

CUresult cuModuleLoad(CUmodule *module, const char *fname)
{
	ENTER(cuModuleLoad, module, fname);
	FILE *file = fopen(fname, "re");
	if (!file)
		return LEAVE(CUDA_ERROR_FILE_NOT_FOUND);
	loaded.cubinSize = fread(cubin, 1, sizeof(cubin), file);
	loaded.moduleId++;
	fclose(file);
	host_counter = (unsigned *)memory_allocate_global(sizeof(*host_counter));
	*module = (CUmodule)cubin;
	trace_resource(CUPTI_CBID_RESOURCE_MODULE_LOADED, &loaded);
	return LEAVE(CUDA_SUCCESS);
}

CUresult cuModuleUnload(CUmodule hmod)
{
	ENTER(cuModuleUnload, hmod);
	trace_resource(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, &loaded);
	memory_free_global((CUdeviceptr)host_counter);
	return LEAVE(CUDA_SUCCESS);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
	*module = (CUmodule)image;
	return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
	ENTER(cuModuleGetFunction, hfunc, hmod, name);
	*hfunc = (CUfunction)host_kernel_find(name);
	return LEAVE(*hfunc ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND);
}

CUresult cuModuleGetGlobal(CUdeviceptr *dptr, size_t *bytes, CUmodule hmod, const char *name)
{
	ENTER(cuModuleGetGlobal_v2, dptr, bytes, hmod, name);
	*dptr = (CUdeviceptr)host_counter;
	if (bytes)
		*bytes = sizeof(*host_counter);
	return LEAVE(strcmp(name, "counter") ? CUDA_ERROR_NOT_FOUND : CUDA_SUCCESS);
}

CUresult cuFuncGetModule(CUmodule *hmod, CUfunction hfunc)
{
	(void)hfunc;
	*hmod = (CUmodule)cubin;
	return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction hfunc)
{
	*name = ((const struct host_kernel *)hfunc)->name;
	return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *pi, CUfunction_attribute attrib, CUfunction hfunc)
{
	(void)hfunc;
	*pi = attrib == CU_FUNC_ATTRIBUTE_NUM_REGS ? REGISTERS_PER_THREAD : 0;
	return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction hfunc, CUfunction_attribute attrib, int value)
{
	ENTER(cuFuncSetAttribute, hfunc, attrib, value);
	shared_limit = value;
	return LEAVE(CUDA_SUCCESS);
}

CUresult cuFuncGetParamInfo(CUfunction func, size_t paramIndex, size_t *paramOffset,
			    size_t *paramSize)
{
	*paramSize = sizeof(uint64_t);
	*paramOffset = paramIndex * sizeof(uint64_t);
	return paramIndex < ((const struct host_kernel *)func)->parameter_count
		       ? CUDA_SUCCESS
		       : CUDA_ERROR_INVALID_VALUE;
}

void node_execute(const struct node *node, bool is_in_graph)
{
	unsigned input = node->kernel->run(node->arguments[0], node->arguments[1], node->blocks);
	const struct executed_kernel executed = { current_correlation_id,
						  (uint64_t)node->blocks * node->threads,
						  input,
						  memory_is_pinned(last_written),
						  is_in_graph,
						  node->kernel->name,
						  node->blocks };

	if (driver_observer.on_kernel)
		driver_observer.on_kernel(&executed);
}

static CUresult launch(const CUlaunchConfig *config, CUfunction function, void **parameters,
		       void **extra)
{
	struct node node = { CU_GRAPH_NODE_TYPE_KERNEL, (const struct host_kernel *)function,
			     .blocks = config->gridDimX, .threads = config->blockDimX };

	if (has_faulted)
		return CUDA_ERROR_LAUNCH_FAILED;
	if (node.threads > MAX_BLOCK_THREADS || config->sharedMemBytes > shared_limit)
		return CUDA_ERROR_INVALID_VALUE;
	for (size_t i = 0; i < node.kernel->parameter_count; i++)
		memcpy(&node.arguments[i], parameters ? parameters[i] : (uint64_t *)extra[1] + i,
		       sizeof(uint64_t));
	if (!graph_capture(config->hStream, node))
		node_execute(&node, false);
	return CUDA_SUCCESS;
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
	if (!graph_capture(hStream, (struct node){ .type = CU_GRAPH_NODE_TYPE_HOST }))
		fn(userData);
	return LEAVE(CUDA_SUCCESS);
}
