#include "agent/cuda/replay/launch_info.h"

#include "agent/cuda/program/call_lock.h"
#include "agent/cuda/program/graph_steps.h"
#include "agent/cuda/program/memory.h"
#include "agent/link/link.h"
#include "agent/session/filter.h"
#include "proto/protocol.h"
#include "proto/support/clock.h"

#define QUIET_WAIT_NS (10 * NS_PER_SECOND)
/* A call that outlasted one full wait is probably waiting for these very launches. */
#define REPEATED_QUIET_WAIT_NS (2 * NS_PER_MS)

bool sighting_read(struct sighting *seen, CUpti_CallbackId id, const CUpti_CallbackData *call)
{
	*seen = (struct sighting){ .call = call };
	if (!launch_request_read(&seen->request, calls_rule(id)->kind, call->functionParams))
		return false;
	seen->request.config.hStream = calls_resolve_stream(id, seen->request.config.hStream);
	return true;
}

bool sighting_find_context(struct sighting *seen)
{
	CUcontext handle = context_of_stream(seen->request.config.hStream, seen->call->context);
	struct context *context = seen->context = handle ? context_find(handle) : NULL;

	if (context && !context->device && context_enter(handle)) {
		if (!context_capture_count || device_of_current_is_known())
			context->device = device_of_current(handle);
		context_leave();
	}
	return context && context->device;
}

bool sighting_identify(struct sighting *seen)
{
	if (!sighting_find_context(seen))
		return false;
	if (seen->request.graph)
		return (seen->function = function_intern(GRAPH_FUNCTION_NAME)) != NULL;

	struct kernel *kernel = kernel_notice(seen->context->handle, seen->request.handle);
	/* Inspecting it would load its module, which could spoil a capture. */
	if (kernel && !kernel->function && context_capture_count)
		return seen->call->symbolName &&
		       (seen->function = function_intern(seen->call->symbolName)) != NULL;
	if (kernel && !kernel->function && context_enter(seen->context->handle)) {
		if (!api_why_no_replay())
			memory_drop_stale_globals();
		kernel_inspect(kernel, seen->call->symbolName);
		context_leave();
	}
	seen->kernel = kernel;
	seen->function = kernel ? kernel->function : NULL;
	return seen->function != NULL;
}

static uint32_t stream_id_of(const struct sighting *seen)
{
	CUstream stream = seen->request.config.hStream;
	bool is_per_thread = stream == CU_STREAM_PER_THREAD;
	uint32_t id = 0;

	if (api.cuptiGetStreamIdEx)
		api.cuptiGetStreamIdEx(seen->context->handle, is_per_thread ? NULL : stream,
				       is_per_thread, &id);
	return id;
}

bool sighting_passes_filter(const struct sighting *seen, struct launch *launch)
{
	const CUlaunchConfig *config = &seen->request.config;

	*launch = (struct launch){ .device = seen->context->device->plan->device,
				   .function = seen->function->id,
				   .context = seen->context->id,
				   .stream = filter_needs_stream() ? stream_id_of(seen) : 0,
				   .grid = { config->gridDimX, config->gridDimY, config->gridDimZ },
				   .block = { config->blockDimX, config->blockDimY,
					      config->blockDimZ },
				   .resources = ACU__RESOURCES__INIT };
	if (!filter_accepts(seen->context->device->plan, seen->function, launch))
		return false;
	link_expect_more(LINK_CUDA);
	return true;
}

void sighting_describe(const struct sighting *seen, struct launch *launch)
{
	const struct kernel *kernel = seen->kernel;
	unsigned dynamic_bytes = seen->request.config.sharedMemBytes;
	int threads = (int)(launch->block[0] * launch->block[1] * launch->block[2]);
	int blocks;

	launch->stream = stream_id_of(seen);
	if (!kernel) {
		launch->unit = seen->request.graph    ? ACU__UNIT__GRAPH
			       : seen->request.handle ? ACU__UNIT__KERNEL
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

bool sighting_to_step(const struct sighting *seen, struct step *step)
{
	if (!api_why_no_replay()) {
		memory_drop_stale_globals();
		kernel_inspect_noticed();
	}
	if (seen->kernel)
		return step_from_launch(step, seen->kernel, &seen->request);
	graph_steps_read(step, seen->context->handle, &seen->request);
	return true;
}

void sighting_wait_for_other_calls(void)
{
	static bool last_wait_failed;

	last_wait_failed = !gate_wait_until_quiet(
		clock_now_ns() + (last_wait_failed ? REPEATED_QUIET_WAIT_NS : QUIET_WAIT_NS));
}

const char *sighting_why_no_counters(void)
{
	if (context_is_exiting)
		return WHY_EXITING;
	if (context_has_green_ones)
		return "the program uses green contexts, so its launches are only timed";
	return gate_is_quiet() ? NULL
			       : "another thread stayed in a blocking call, so it is only timed";
}
