#include "agent/cuda/replay/launch_info.h"

#include "agent/cuda/counters/device_plan.h"
#include "agent/cuda/program/graph_steps.h"
#include "agent/link/link.h"
#include "agent/session/filter.h"
#include "proto/protocol.h"
#include "proto/support/clock.h"

/* How long the GPU gets to go idle: a small part of what each of these takes. */
#define BEFORE_PLANNING_NS (50 * NS_PER_MS)
#define BEFORE_INSPECTING_NS (50 * NS_PER_US)

bool launch_info_read(struct launch_info *info, struct program *program, const struct call *call)
{
	*info = (struct launch_info){ program, .data = call->data };
	if (!launch_request_read(&info->request, call_kind_of(call), call->data->functionParams))
		return false;
	info->request.config.hStream =
		call_resolve_stream(call->type, info->request.config.hStream);
	return true;
}

bool launch_info_find_context(struct launch_info *info)
{
	CUcontext handle = context_of_stream(info->request.config.hStream, info->data->context);

	info->context = handle ? context_find(info->program, handle) : NULL;
	if (info->context && !(info->context->device && info->context->device->plan))
		pauses_expect(info->program, BEFORE_PLANNING_NS);
	return info->context && device_plan_fetch(info->context);
}

bool launch_info_identify(struct launch_info *info)
{
	if (!launch_info_find_context(info))
		return false;
	if (info->request.graph)
		return (info->function = function_intern(GRAPH_FUNCTION_NAME)) != NULL;

	struct kernel *kernel =
		kernel_notice(info->program, info->context->handle, info->request.handle);
	/* Inspecting it would load its module, which could spoil a capture. */
	if (kernel && !kernel->function && info->program->capture_count)
		return info->data->symbolName &&
		       (info->function = function_intern(info->data->symbolName)) != NULL;
	if (kernel && !kernel->function && context_enter(info->context->handle)) {
		pauses_expect(info->program, BEFORE_INSPECTING_NS);
		if (api_can_replay())
			memory_drop_stale_globals(&info->program->memory);
		info->is_first = kernel_inspect(info->program, kernel, info->data->symbolName);
		context_leave();
	}
	if (kernel)
		kernel_note_launch(info->program, kernel);
	info->kernel = kernel;
	info->function = kernel ? kernel->function : NULL;
	return info->function != NULL;
}

bool launch_info_enter(struct launch_info *info, struct call *call)
{
	call->is_unidentified =
		!launch_info_identify(info) || !context_enter(info->context->handle);
	return !call->is_unidentified;
}

static uint32_t stream_id_of(const struct launch_info *info)
{
	CUstream stream = info->request.config.hStream;
	bool is_per_thread = stream == CU_STREAM_PER_THREAD;
	uint32_t id = 0;

	if (api.cuptiGetStreamIdEx)
		api.cuptiGetStreamIdEx(info->context->handle, is_per_thread ? NULL : stream,
				       is_per_thread, &id);
	return id;
}

bool launch_info_passes_filter(const struct launch_info *info, struct launch *launch)
{
	const CUlaunchConfig *config = &info->request.config;

	*launch = (struct launch){ .device = info->context->device->plan->device,
				   .function = info->function->id,
				   .context = info->context->id,
				   .caller = info->caller,
				   .stream = filter_needs_stream() ? stream_id_of(info) : 0,
				   .grid = { config->gridDimX, config->gridDimY, config->gridDimZ },
				   .block = { config->blockDimX, config->blockDimY,
					      config->blockDimZ },
				   .resources = ACU__RESOURCES__INIT };
	if (info->kernel) {
		kernel_correct_shape(info->kernel, launch->grid, launch->block);
		launch->resources.registers_per_thread = info->kernel->registers;
	}
	if (!filter_accepts(info->context->device->plan, info->function, launch))
		return false;
	link_expect_more(LINK_CUDA);
	return true;
}

void launch_info_describe(const struct launch_info *info, struct launch *launch)
{
	const struct kernel *kernel = info->kernel;
	unsigned dynamic_bytes = info->request.config.sharedMemBytes;
	int threads = (int)(launch->block[0] * launch->block[1] * launch->block[2]);
	int blocks;

	launch->stream = stream_id_of(info);
	if (!kernel) {
		launch->unit = info->request.graph    ? ACU__UNIT__GRAPH
			       : info->request.handle ? ACU__UNIT__KERNEL
						      : ACU__UNIT__RANGE;
		launch->resources = launch_blank().resources;
		return;
	}
	if (!api.cuOccupancyMaxActiveBlocksPerMultiprocessor ||
	    api.cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel->loaded, threads,
							    dynamic_bytes))
		blocks = RESOURCE_UNKNOWN;
	launch->resources.registers_per_thread = kernel->registers;
	launch->resources.static_shared_bytes = kernel->static_shared_bytes;
	launch->resources.dynamic_shared_bytes = dynamic_bytes;
	launch->resources.stack_bytes_per_thread = kernel->stack_bytes;
	launch->resources.resident_blocks = blocks;
}

bool launch_info_to_step(const struct launch_info *info, struct step *step)
{
	if (api_can_replay()) {
		memory_drop_stale_globals(&info->program->memory);
		kernel_inspect_noticed(info->program);
	}
	if (info->kernel)
		return step_from_launch(step, info->kernel, &info->request);
	graph_steps_read(step, info->context, &info->request);
	return true;
}

bool launch_info_notice(const struct launch_info *info)
{
	if (info->kernel || !info->request.handle || !info->data->context)
		return false;

	struct kernel *kernel =
		kernel_notice(info->program, info->data->context, info->request.handle);
	if (!kernel || kernel->has_been_launched)
		return false;
	kernel_note_launch(info->program, kernel);
	return true;
}
