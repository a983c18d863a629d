#include "agent/cuda/launch_call.h"

#include "agent/cuda/counters.h"
#include "agent/cuda/gate.h"
#include "agent/cuda/memory.h"
#include "agent/cuda/timing.h"
#include "agent/cuda/window.h"
#include "agent/link.h"
#include "proto/support/clock.h"

#define QUIET_WAIT_NS (10 * NS_PER_SECOND)
/* A call that outlasted one full wait is probably waiting for these very launches. */
#define REPEATED_QUIET_WAIT_NS (2 * NS_PER_MS)

static bool wait_for_other_calls(void)
{
	static bool last_wait_failed;

	last_wait_failed = !gate_wait_until_quiet(
		clock_now_ns() + (last_wait_failed ? REPEATED_QUIET_WAIT_NS : QUIET_WAIT_NS));
	return !last_wait_failed;
}

static void explain_capture(CUstream stream)
{
	static bool has_said_so;
	CUstreamCaptureStatus status;

	if (has_said_so || api.cuStreamIsCapturing(stream, &status) ||
	    status != CU_STREAM_CAPTURE_STATUS_NONE)
		return;
	has_said_so = true;
	link_note("Launches made while another stream is being captured are not profiled.");
}

static struct launch describe(const struct context *context, const struct kernel *kernel,
			      const CUlaunchConfig *config)
{
	struct launch launch = launch_blank();
	uint32_t stream = 0;
	int blocks;

	if (api.cuptiGetStreamIdEx) {
		bool is_per_thread = config->hStream == CU_STREAM_PER_THREAD;

		api.cuptiGetStreamIdEx(context->handle, is_per_thread ? NULL : config->hStream,
				       is_per_thread, &stream);
	}
	launch.device = context->device->plan->device;
	launch.function = kernel->function->id;
	launch.context = context->id;
	launch.stream = stream;
	launch.grid[0] = config->gridDimX;
	launch.grid[1] = config->gridDimY;
	launch.grid[2] = config->gridDimZ;
	launch.block[0] = config->blockDimX;
	launch.block[1] = config->blockDimY;
	launch.block[2] = config->blockDimZ;
	launch.resources.registers_per_thread = kernel->registers;
	launch.resources.static_shared_bytes = kernel->static_shared_bytes;
	launch.resources.dynamic_shared_bytes = config->sharedMemBytes;
	launch.resources.stack_bytes_per_thread = kernel->stack_bytes;
	if (api.cuOccupancyMaxActiveBlocksPerMultiprocessor &&
	    !api.cuOccupancyMaxActiveBlocksPerMultiprocessor(
		    &blocks, kernel->loaded,
		    (int)(config->blockDimX * config->blockDimY * config->blockDimZ),
		    config->sharedMemBytes))
		launch.resources.resident_blocks = blocks;
	return launch;
}

/* Returns why the launch gets no counters, or NULL once a window has admitted it. */
static const char *try_window(struct context *context, const struct kernel *kernel,
			      const struct launch_request *request, struct step *step)
{
	if (kernel->is_collective)
		return "it communicates with other GPUs, so it is only timed";
	if (context_has_green_ones)
		return "the program uses green contexts, so its launches are only timed";
	if (!gate_is_quiet())
		return "another thread stayed in a blocking call, so it is only timed";
	if (!step_from_launch(step, kernel, request))
		return "its arguments could not be read";

	const char *why = window_admit_launch(context, step);
	if (why)
		step_finish(step);
	return why;
}

static enum disposition measure(struct context *context, const struct launch_request *request,
				const CUpti_CallbackData *call, struct pending_call *pending)
{
	struct kernel *kernel = kernel_notice(context->handle, request->handle);

	if (!context->device)
		context->device = device_of_current(context->handle);
	if (!context->device || context->device->plan->is_excluded || !kernel)
		return MARKED;
	if (!api_why_no_replay())
		memory_drop_stale_globals();
	if (!kernel_inspect(kernel, call->symbolName))
		return MARKED;

	pending->launch = describe(context, kernel, &request->config);
	if (context->device->plan->passes) {
		kernel_inspect_noticed();
		pending->launch.shortfall = try_window(context, kernel, request, &pending->step);
		if (!pending->launch.shortfall)
			return RECORDED;
	}
	window_close();
	counters_release();
	return timing_add(call->correlationId, &pending->launch) ? TIMED : MARKED;
}

/* A launch goes to the context of its stream, which need not be the current one. */
static CUcontext context_of(CUstream stream, CUcontext current)
{
	CUcontext owner;

	return api.cuStreamGetCtx && !api.cuStreamGetCtx(stream, &owner) ? owner : current;
}

static bool may_open_windows(CUcontext current)
{
	const struct context *context = current ? context_find(current) : NULL;

	return !api_why_no_replay() &&
	       (!context || !context->device || context->device->plan->passes);
}

enum disposition launch_call_enter(CUpti_CallbackId id, const CUpti_CallbackData *call,
				   bool is_profiling, struct pending_call *pending)
{
	enum disposition disposition = MARKED;
	struct launch_request request;

	if (!launch_request_read(&request, calls_rule(id)->kind, call->functionParams))
		return MARKED;
	if (!request.config.hStream && calls_use_per_thread_stream(id))
		request.config.hStream = CU_STREAM_PER_THREAD;

	/* This gives up the gate, so it comes before anything is looked up. */
	if (is_profiling && !context_capture_count && may_open_windows(call->context))
		wait_for_other_calls();

	if (is_profiling && context_capture_count) {
		explain_capture(request.config.hStream);
	} else if (is_profiling) {
		CUcontext handle = context_of(request.config.hStream, call->context);
		struct context *context = handle ? context_find(handle) : NULL;

		if (context && context_enter(handle)) {
			disposition = measure(context, &request, call, pending);
			context_leave();
		}
	}
	if (disposition == MARKED) {
		/* It might wait for another process, which might wait for our lease. */
		window_close();
		counters_release();
		if (call->context)
			kernel_notice(call->context, request.handle);
	}
	return disposition;
}
