#include "agent/cuda/launch_call.h"

#include "agent/cuda/counters.h"
#include "agent/cuda/gate.h"
#include "agent/cuda/memory.h"
#include "agent/cuda/timing.h"
#include "agent/cuda/window.h"
#include "agent/filter.h"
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

	if (has_said_so || !filter_is_on() || api.cuStreamIsCapturing(stream, &status) ||
	    status != CU_STREAM_CAPTURE_STATUS_NONE)
		return;
	has_said_so = true;
	link_note("Launches made while another stream is being captured are not profiled.");
}

/* A launch on its way in. The pointers last only while the gate is held. */
struct sighting {
	const CUpti_CallbackData *call;
	struct launch_request request;
	struct context *context;
	struct kernel *kernel;
};

/* A launch goes to the context of its stream, which need not be the current one. */
static CUcontext context_of(CUstream stream, CUcontext current)
{
	CUcontext owner;

	return stream && api.cuStreamGetCtx && !api.cuStreamGetCtx(stream, &owner) ? owner
										   : current;
}

/* After a kernel's first launch, this makes no driver call worth the name. */
static bool identify(struct sighting *seen)
{
	CUcontext handle = context_of(seen->request.config.hStream, seen->call->context);
	struct context *context = seen->context = handle ? context_find(handle) : NULL;
	struct kernel *kernel = seen->kernel =
		context ? kernel_notice(handle, seen->request.handle) : NULL;

	if (kernel && !(context->device && kernel->function) && context_enter(handle)) {
		if (!context->device)
			context->device = device_of_current(handle);
		if (!api_why_no_replay())
			memory_drop_stale_globals();
		kernel_inspect(kernel, seen->call->symbolName);
		context_leave();
	}
	return kernel && context->device && kernel->function;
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

static bool passes_filter(const struct sighting *seen, struct launch *launch)
{
	const CUlaunchConfig *config = &seen->request.config;

	*launch = (struct launch){ .device = seen->context->device->plan->device,
				   .function = seen->kernel->function->id,
				   .context = seen->context->id,
				   .stream = filter_needs_stream() ? stream_id_of(seen) : 0,
				   .grid = { config->gridDimX, config->gridDimY, config->gridDimZ },
				   .block = { config->blockDimX, config->blockDimY,
					      config->blockDimZ },
				   .resources = ACU__RESOURCES__INIT };
	return filter_accepts(seen->context->device->plan, seen->kernel->function, launch);
}

static void describe(const struct sighting *seen, struct launch *launch)
{
	const struct kernel *kernel = seen->kernel;
	unsigned dynamic_bytes = seen->request.config.sharedMemBytes;
	int threads = (int)(launch->block[0] * launch->block[1] * launch->block[2]);
	int blocks;

	if (!api.cuOccupancyMaxActiveBlocksPerMultiprocessor ||
	    api.cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel->loaded, threads,
							    dynamic_bytes))
		blocks = RESOURCE_UNKNOWN;
	launch->stream = stream_id_of(seen);
	launch->resources.registers_per_thread = kernel->registers;
	launch->resources.static_shared_bytes = kernel->static_shared_bytes;
	launch->resources.dynamic_shared_bytes = dynamic_bytes;
	launch->resources.stack_bytes_per_thread = kernel->stack_bytes;
	launch->resources.resident_blocks = blocks;
}

/* Returns why the launch gets no counters, or NULL once a window has admitted it. */
static const char *try_window(const struct sighting *seen, struct step *step)
{
	if (seen->kernel->is_collective)
		return "it communicates with other GPUs, so it is only timed";
	if (context_has_green_ones)
		return "the program uses green contexts, so its launches are only timed";
	if (!gate_is_quiet())
		return "another thread stayed in a blocking call, so it is only timed";
	memory_drop_stale_globals();
	kernel_inspect_noticed();
	if (!step_from_launch(step, seen->kernel, &seen->request))
		return "its arguments could not be read";

	const char *why = window_admit_launch(seen->context, step);
	if (why)
		step_finish(step);
	return why;
}

static enum disposition measure(const struct sighting *seen, struct pending_call *pending)
{
	describe(seen, &pending->launch);
	if (seen->context->device->plan->passes) {
		pending->launch.shortfall = try_window(seen, &pending->step);
		if (!pending->launch.shortfall)
			return RECORDED;
	}
	window_close();
	counters_release();
	return timing_add(seen->call->correlationId, &pending->launch) ? TIMED : MARKED;
}

static enum disposition take_accepted(struct sighting *seen, struct pending_call *pending)
{
	enum disposition disposition = MARKED;

	/* The wait gives up the gate, so what was looked up must be looked up again. */
	if (seen->context->device->plan->passes)
		wait_for_other_calls();
	if (!context_capture_count && identify(seen) && context_enter(seen->context->handle)) {
		disposition = measure(seen, pending);
		context_leave();
	}
	if (disposition == MARKED)
		filter_take_back();
	return disposition;
}

/* A few launches that the filters leave out cost less to replay than a second window would. */
static enum disposition take_passenger(const struct sighting *seen, struct pending_call *pending)
{
	if (!window_is_open() || seen->kernel->is_collective ||
	    !step_from_launch(&pending->step, seen->kernel, &seen->request))
		return MARKED;
	pending->launch.is_passenger = true;
	if (window_admit_passenger(seen->context, &pending->step))
		return RECORDED;
	step_finish(&pending->step);
	return MARKED;
}

enum disposition launch_call_enter(CUpti_CallbackId id, const CUpti_CallbackData *call,
				   struct pending_call *pending)
{
	enum disposition disposition = MARKED;
	struct sighting seen = { .call = call };
	bool is_known = false;

	if (!launch_request_read(&seen.request, calls_rule(id)->kind, call->functionParams))
		return MARKED;
	if (!seen.request.config.hStream && calls_use_per_thread_stream(id))
		seen.request.config.hStream = CU_STREAM_PER_THREAD;

	if (context_capture_count) {
		explain_capture(seen.request.config.hStream);
	} else if (!filter_is_on_for_launch()) {
		is_known = counters_holder() && identify(&seen);
	} else if (identify(&seen)) {
		is_known = !passes_filter(&seen, &pending->launch);
		disposition =
			is_known ? take_passenger(&seen, pending) : take_accepted(&seen, pending);
	}
	if (disposition != MARKED)
		return disposition;

	window_close();
	/* A collective waits for other processes, which might be waiting for our lease. */
	if (!is_known || seen.kernel->is_collective || window_has_counters_due())
		counters_release();
	if (!is_known && call->context)
		kernel_notice(call->context, seen.request.handle);
	return MARKED;
}
