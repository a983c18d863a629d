#include "agent/cuda/program/kernel.h"

#include <search.h>
#include <string.h>

#include "agent/cuda/program/memory.h"
#include "agent/cuda/program/modules.h"
#include "agent/session/launch.h"
#include "proto/filter/collective.h"

static void *kernels;
static bool has_uninspected;

/* Modules whose globals are in the memory map. */
static VECTOR(CUmodule) mapped_modules;

static int compare_kernels(const void *left, const void *right)
{
	const struct kernel *a = left;
	const struct kernel *b = right;

	if (a->handle != b->handle)
		return (uintptr_t)a->handle < (uintptr_t)b->handle ? -1 : 1;
	if (a->context != b->context)
		return (uintptr_t)a->context < (uintptr_t)b->context ? -1 : 1;
	return 0;
}

struct kernel *kernel_notice(CUcontext context, CUfunction handle)
{
	const struct kernel key = { .context = context, .handle = handle };
	struct kernel **found = tfind(&key, &kernels, compare_kernels);

	if (found)
		return *found;

	struct kernel *kernel = malloc(sizeof(*kernel));
	if (!kernel)
		return NULL;
	*kernel = key;
	if (!tsearch(kernel, &kernels, compare_kernels)) {
		free(kernel);
		return NULL;
	}
	has_uninspected = true;
	return kernel;
}

static int attribute_of(CUfunction function, CUfunction_attribute attribute)
{
	int value;

	return api.cuFuncGetAttribute(&value, attribute, function) ? RESOURCE_UNKNOWN : value;
}

struct global_search {
	CUcontext context;
	/* NULL if its globals are known already. */
	CUmodule module;
};

static void map_global(void *data, const char *name)
{
	const struct global_search *search = data;
	CUdeviceptr start;
	size_t size;

	if (search->module && !api.cuModuleGetGlobal(&start, &size, search->module, name))
		memory_add_allocation(start, size, search->context, true);
}

static bool is_mapped(CUmodule module)
{
	for (size_t i = 0; i < mapped_modules.count; i++)
		if (mapped_modules.items[i] == module)
			return true;
	return false;
}

static const char *inspect_binary(const struct kernel *kernel)
{
	struct global_search search = { .context = kernel->context };
	unsigned calls;

	if (api.cuFuncGetModule(&search.module, kernel->loaded))
		return "not replayed, as its module is unknown";
	if (is_mapped(search.module))
		search.module = NULL;
	if (!modules_inspect(kernel->function->symbol, &calls, map_global, &search))
		return "not replayed, as its binary could not be read";
	if (search.module)
		(void)vector_push(&mapped_modules, search.module);

	/* Any later launch may be handed a pointer into the heap. */
	if (calls & CUBIN_CALLS_MALLOC)
		memory_give_up("not replayed, as the program calls malloc on the GPU");
	if (calls & CUBIN_CALLS_PRINTF)
		return "not replayed, as it calls printf";
	if (calls & CUBIN_CALLS_DRIVER)
		return "not replayed, as it calls the driver from the GPU";
	return NULL;
}

static bool read_parameters(struct kernel *kernel)
{
	struct parameter parameter;
	CUresult result;

	while (!(result = api.cuFuncGetParamInfo(kernel->loaded, kernel->parameters.count,
						 &parameter.offset, &parameter.size))) {
		if (!vector_push(&kernel->parameters, parameter))
			return false;
		if (parameter.offset + parameter.size > kernel->parameter_bytes)
			kernel->parameter_bytes = parameter.offset + parameter.size;
	}
	return result == CUDA_ERROR_INVALID_VALUE;
}

bool kernel_inspect(struct kernel *kernel, const char *fallback_name)
{
	const char *name = NULL;

	if (kernel->function)
		return true;
	if (!api.cuKernelGetFunction ||
	    api.cuKernelGetFunction(&kernel->loaded, (CUkernel)kernel->handle))
		kernel->loaded = kernel->handle;
	if (api.cuFuncLoad)
		api.cuFuncLoad(kernel->loaded);
	if (!api.cuFuncGetName || api.cuFuncGetName(&name, kernel->loaded))
		name = fallback_name;
	if (!name || !(kernel->function = function_intern(name)))
		return false;

	kernel->is_collective = collective_is_listed(settings, name);
	kernel->registers = attribute_of(kernel->loaded, CU_FUNC_ATTRIBUTE_NUM_REGS);
	kernel->static_shared_bytes =
		attribute_of(kernel->loaded, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
	kernel->stack_bytes = attribute_of(kernel->loaded, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
	if (api_why_no_replay())
		return true;
	kernel->hazard = inspect_binary(kernel);
	if (!read_parameters(kernel))
		kernel->hazard = "not replayed, as its parameters are unknown";
	return true;
}

static void inspect_node(const void *node, VISIT visit, int depth)
{
	struct kernel *kernel = *(struct kernel *const *)node;
	(void)depth;

	if ((visit == postorder || visit == leaf) && !kernel->function &&
	    context_enter(kernel->context)) {
		kernel_inspect(kernel, NULL);
		context_leave();
	}
}

void kernel_inspect_noticed(void)
{
	if (has_uninspected && !api_why_no_replay())
		twalk(kernels, inspect_node);
	has_uninspected = false;
}

static void kernel_destroy(void *data)
{
	struct kernel *kernel = data;

	free(kernel->parameters.items);
	free(kernel);
}

void kernel_forget_all(void)
{
	tdestroy(kernels, kernel_destroy);
	kernels = NULL;
	mapped_modules.count = 0;
}
