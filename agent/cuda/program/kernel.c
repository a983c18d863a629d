#include "agent/cuda/program/kernel.h"

#include <argz.h>
#include <search.h>
#include <string.h>

#include "agent/cuda/program/polling.h"
#include "agent/cuda/program/program.h"
#include "agent/session/launch.h"
#include "proto/filter/collective.h"
#include "proto/support/hash.h"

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

struct kernel *kernel_notice(struct program *program, CUcontext context, CUfunction handle)
{
	const struct kernel key = { .context = context, .handle = handle };
	struct kernel **found = tfind(&key, &program->kernels.known, compare_kernels);

	if (found)
		return *found;

	struct kernel *kernel = malloc(sizeof(*kernel));
	if (!kernel)
		return NULL;
	*kernel = key;
	if (!tsearch(kernel, &program->kernels.known, compare_kernels)) {
		free(kernel);
		return NULL;
	}
	program->kernels.has_uninspected = true;
	return kernel;
}

static int attribute_of(CUfunction function, CUfunction_attribute attribute)
{
	int value;

	return api.cuFuncGetAttribute(&value, attribute, function) ? RESOURCE_UNKNOWN : value;
}

static uint64_t variant_of(const struct kernel *kernel)
{
	const int facts[] = { kernel->registers, kernel->static_shared_bytes, kernel->stack_bytes,
			      attribute_of(kernel->loaded,
					   CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) };
	uint64_t variant = HASH_START;

	for (size_t i = 0; i < COUNT_OF(facts); i++)
		variant = hash_number(variant, facts[i]);
	return variant;
}

static void map_globals(struct program *program, const struct kernel *kernel,
			const struct module_globals *globals)
{
	CUdeviceptr start;
	size_t size;

	for (const char *name = NULL; (name = argz_next(globals->names, globals->bytes, name));)
		if (!api.cuModuleGetGlobal(&start, &size, kernel->module, name))
			memory_add_allocation(&program->memory, start, size, kernel->context, true);
	(void)vector_push(&program->kernels.mapped_modules, kernel->module);
}

static bool is_mapped(const struct program *program, CUmodule module)
{
	for (size_t i = 0; i < program->kernels.mapped_modules.count; i++)
		if (program->kernels.mapped_modules.items[i] == module)
			return true;
	return false;
}

static void note_shown_module(struct program *program, const struct kernel *kernel)
{
	if (program->has_missed_modules && kernel->has_been_launched && kernel->module)
		number_map_put(&program->kernels.shown_modules, (uintptr_t)kernel->module,
			       kernel->module);
}

void kernel_note_launch(struct program *program, struct kernel *kernel)
{
	if (kernel->has_been_launched || program->capture_count)
		return;
	kernel->has_been_launched = true;
	note_shown_module(program, kernel);
}

static void forget_launch(const void *node, VISIT visit, int depth)
{
	(void)visit, (void)depth;
	(*(struct kernel *const *)node)->has_been_launched = false;
}

void kernel_forget_launches(struct program *program)
{
	twalk(program->kernels.known, forget_launch);
	number_map_clear(&program->kernels.shown_modules, NULL);
}

static enum reason inspect_binary(struct program *program, struct kernel *kernel, const char *name)
{
	struct module_globals globals = { 0 };
	CUmodule module;
	unsigned traits;

	if (api.cuFuncGetModule(&module, kernel->loaded))
		return REASON_UNKNOWN_MODULE;
	kernel->module = module;
	note_shown_module(program, kernel);

	bool is_new = module && !is_mapped(program, module);
	bool is_found = modules_inspect(&program->modules, name, &traits, is_new ? &globals : NULL);
	if (is_found && is_new)
		map_globals(program, kernel, &globals);
	free(globals.names);
	if (!is_found)
		return program->memory.why_no_replay == REASON_LATE_START ? REASON_LATE_START
									  : REASON_UNREAD_BINARY;
	kernel->traits = traits;
	kernel->is_in_loaded_binary = true;

	/* Any later launch may be handed a pointer into the heap. */
	if (traits & CUBIN_CALLS_MALLOC)
		memory_forbid_replay(&program->memory, REASON_DEVICE_HEAP);
	if (traits & CUBIN_CALLS_PRINTF)
		return REASON_CALLS_PRINTF;
	if (traits & CUBIN_CALLS_DRIVER)
		return REASON_CALLS_DRIVER;
	return NO_REASON;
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

bool kernel_inspect(struct program *program, struct kernel *kernel, const char *fallback_name)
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
	if (!name || (program->settings && !(kernel->function = function_intern(name))))
		return false;

	kernel->is_collective = program->settings && collective_is_listed(program->settings, name);
	kernel->registers = attribute_of(kernel->loaded, CU_FUNC_ATTRIBUTE_NUM_REGS);
	kernel->static_shared_bytes =
		attribute_of(kernel->loaded, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
	kernel->stack_bytes = attribute_of(kernel->loaded, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
	kernel->variant = variant_of(kernel);
	kernel->name_hash = cubin_hash_name(name);
	kernel->polls_within_launch = polling_stays_within_launch(name);
	if (!api_can_replay())
		return true;
	modules_find_shape(&program->modules, name, &kernel->shape);
	kernel->hazard = inspect_binary(program, kernel, name);
	if (!read_parameters(kernel))
		kernel->hazard = REASON_UNKNOWN_PARAMETERS;
	return true;
}

enum waiting kernel_waiting(struct program *program, const struct kernel *kernel, bool is_in_graph)
{
	unsigned traits = kernel->traits;
	bool is_read = kernel->is_in_loaded_binary;

	if (program->has_missed_modules) {
		is_read |= launched_modules_find(&program->launched_modules, kernel->name_hash,
						 &traits);
		/* What was read may be a namesake, until a launch call shows its own module. */
		traits |= CUBIN_LOOPS;
		is_read &= !is_in_graph || number_map_find(&program->kernels.shown_modules,
							   (uintptr_t)kernel->module);
	}
	if (!is_read || traits & CUBIN_POLLS)
		return kernel->polls_within_launch ? WAITING_UNLIKELY
		       : is_read                   ? WAITING_POSSIBLE
						   : WAITING_UNKNOWN;
	return traits & (CUBIN_LOOPS | CUBIN_CALLS_DRIVER) ? WAITING_UNLIKELY : WAITING_IMPOSSIBLE;
}

void kernel_correct_shape(const struct kernel *kernel, uint64_t grid[3], uint64_t block[3])
{
	for (size_t i = 0; *kernel->shape.block && i < 3; i++) {
		grid[i] *= kernel->shape.cluster[i];
		block[i] = kernel->shape.block[i];
	}
}

static void inspect_node(const void *node, VISIT visit, void *program)
{
	struct kernel *kernel = *(struct kernel *const *)node;

	if ((visit == postorder || visit == leaf) && !kernel->function &&
	    context_enter(kernel->context)) {
		kernel_inspect(program, kernel, NULL);
		context_leave();
	}
}

void kernel_inspect_noticed(struct program *program)
{
	if (program->kernels.has_uninspected && api_can_replay())
		twalk_r(program->kernels.known, inspect_node, program);
	program->kernels.has_uninspected = false;
}

static void kernel_destroy(void *data)
{
	struct kernel *kernel = data;

	free(kernel->parameters.items);
	free(kernel);
}

void kernel_forget_all(struct program *program)
{
	/* It is the last chance to learn of their globals, and of their use of the heap. */
	if (!program->capture_count)
		kernel_inspect_noticed(program);
	tdestroy(program->kernels.known, kernel_destroy);
	program->kernels.known = NULL;
	program->kernels.mapped_modules.count = 0;
}
