#include "agent/cuda/intercept/launch_call.h"

#include "agent/cuda/activity/timing.h"
#include "agent/cuda/kernels/cache.h"
#include "agent/cuda/program/graph.h"
#include "agent/cuda/replay/hazard.h"
#include "agent/cuda/replay/launch_info.h"
#include "agent/cuda/replay/measurement.h"
#include "agent/cuda/replay/nodes.h"
#include "agent/cuda/replay/window.h"
#include "agent/link/link.h"
#include "agent/session/filter.h"

static void lose(const char *why)
{
	link_note_loss("Some launches are not profiled: %s.", why);
	filter_count(VERDICT_UNSUPPORTED);
}

static enum disposition describe_during_capture(const struct sighting *seen, struct launch *launch)
{
	sighting_describe(seen, launch);
	launch->missing_reason =
		"another stream was being captured, which measuring would have spoilt";
	return DESCRIBED;
}

/* What goes into the capture itself is no launch. */
static enum disposition take_during_capture(struct sighting *seen, struct launch *launch)
{
	CUstreamCaptureStatus status;

	if (api.cuStreamIsCapturing(seen->request.config.hStream, &status) ||
	    status != CU_STREAM_CAPTURE_STATUS_NONE || !filter_is_on_for_launch())
		return MARKED;
	if (seen->request.graph && !graph_profiling_is_on())
		filter_count(VERDICT_UNSUPPORTED);
	else if (!sighting_identify(seen))
		lose("they came while another stream was being captured");
	else if (sighting_passes_filter(seen, launch))
		return describe_during_capture(seen, launch);
	return MARKED;
}

/* Returns why the launch gets no counters, or NULL once a window has admitted it. */
static const char *try_window(const struct sighting *seen, struct step *step)
{
	const char *why = hazard_of_measuring(step);

	if (why || (why = sighting_why_no_counters()))
		return why;
	return window_admit_launch(seen->context, step, seen->function->id);
}

static enum disposition take_timed(const struct sighting *seen, struct launch *launch)
{
	if (!timing_add(seen->call->correlationId, launch)) {
		launch->missing_reason = "CUPTI would not time it";
		return DESCRIBED;
	}
	cache_evict_if_asked(seen->context, seen->request.config.hStream);
	return TIMED;
}

static enum disposition measure(const struct sighting *seen, struct pending_call *pending)
{
	struct launch *launch = &pending->launch;
	bool has_counters = seen->context->device->plan->passes > 0;

	sighting_describe(seen, launch);
	if (has_counters || !seen->kernel) {
		bool is_read = sighting_to_step(seen, &pending->step);

		launch->kernel_count = seen->kernel ? 0 : step_kernel_count(&pending->step);
		launch->missing_reason =
			is_read ? pending->step.why_only_timed : "its arguments could not be read";
		if (is_read && has_counters &&
		    !(launch->missing_reason = try_window(seen, &pending->step)))
			return RECORDED;
		step_finish(&pending->step);
	}
	window_close();
	counters_release();
	if (seen->kernel || launch->kernel_count)
		return take_timed(seen, launch);
	if (!launch->missing_reason)
		launch->missing_reason = "its graph has no kernel to time";
	return DESCRIBED;
}

static enum disposition take_accepted(struct sighting *seen, struct pending_call *pending)
{
	/* The wait gives up the gate, so what was looked up must be looked up again. */
	if (seen->context->device->plan->passes)
		sighting_wait_for_other_calls();
	seen->kernel = NULL;
	if (!sighting_identify(seen) || !context_enter(seen->context->handle)) {
		filter_take_back();
		return MARKED;
	}

	enum disposition disposition = context_capture_count
					       ? describe_during_capture(seen, &pending->launch)
					       : measure(seen, pending);
	context_leave();
	return disposition;
}

/* A few launches that the filters leave out cost less to replay than a second window would. */
static enum disposition take_passenger(const struct sighting *seen, struct pending_call *pending)
{
	if (!window_is_open() || !seen->kernel || seen->kernel->is_collective ||
	    !step_from_launch(&pending->step, seen->kernel, &seen->request))
		return MARKED;
	pending->launch.is_unprofiled = true;
	if (window_admit_passenger(seen->context, &pending->step))
		return RECORDED;
	step_finish(&pending->step);
	return MARKED;
}

/* `seen->kernel` is set only if it is known to be valid. */
static void let_pass(const struct sighting *seen)
{
	window_close();
	/* A collective waits for other processes, which might be waiting for our lease. */
	if (!seen->kernel || seen->kernel->is_collective || round_has_counters_due())
		counters_release();
	if (!seen->kernel && seen->request.handle && seen->call->context)
		kernel_notice(seen->call->context, seen->request.handle);
}

void launch_call_leave_out(CUpti_CallbackId id, const CUpti_CallbackData *call)
{
	struct sighting seen;

	if (!sighting_read(&seen, id, call))
		return;
	if (counters_holder())
		sighting_identify(&seen);
	let_pass(&seen);
}

enum disposition launch_call_enter(CUpti_CallbackId id, const CUpti_CallbackData *call,
				   struct pending_call *pending)
{
	enum disposition disposition = MARKED;
	struct sighting seen;

	if (!sighting_read(&seen, id, call))
		return MARKED;
	if (context_capture_count) {
		disposition = take_during_capture(&seen, &pending->launch);
	} else if (!filter_is_on_for_launch()) {
		if (counters_holder())
			sighting_identify(&seen);
	} else if (seen.request.graph && !graph_profiling_is_on()) {
		filter_count(VERDICT_UNSUPPORTED);
	} else if (seen.request.graph &&
		   settings->graph_profiling == ACU__SETTINGS__GRAPH_PROFILING__NODE) {
		disposition = nodes_enter(&seen, pending);
	} else if (sighting_identify(&seen)) {
		if (sighting_passes_filter(&seen, &pending->launch)) {
			disposition = take_accepted(&seen, pending);
			seen.kernel = NULL;
		} else {
			disposition = take_passenger(&seen, pending);
		}
	}
	if (disposition == MARKED)
		let_pass(&seen);
	return disposition;
}
