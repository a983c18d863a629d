#include "agent/cuda/intercept/launch_call.h"

#include "agent/cuda/counters/device_plan.h"
#include "agent/cuda/kernels/cache.h"
#include "agent/cuda/replay/hazard.h"
#include "agent/link/link.h"
#include "agent/session/filter.h"
#include "proto/replay_mode.h"
#include "proto/support/clock.h"

static enum disposition describe_during_capture(const struct launch_info *info,
						struct launch *launch)
{
	launch_info_describe(info, launch);
	launch->missing_reason = reason_text(REASON_OTHER_CAPTURE);
	return DESCRIBED;
}

/* What goes into the capture itself is no launch. */
static enum disposition take_during_capture(struct launch_info *info, struct launch *launch)
{
	CUstreamCaptureStatus status;

	if (api.cuStreamIsCapturing(info->request.config.hStream, &status) ||
	    status != CU_STREAM_CAPTURE_STATUS_NONE || !filter_is_on_for_launch())
		return PASSED_ON;
	if (info->request.graph && !graph_profiling_is_on(info->program)) {
		filter_count(VERDICT_UNSUPPORTED);
	} else if (!launch_info_identify(info)) {
		link_note_loss("Some launches are not profiled: %s.",
			       reason_text(REASON_OTHER_CAPTURE));
		filter_count(VERDICT_UNSUPPORTED);
	} else if (launch_info_passes_filter(info, launch)) {
		return describe_during_capture(info, launch);
	}
	return PASSED_ON;
}

/* Returns why the launch gets no counters, unless a window has admitted it. */
static enum reason try_window(struct profiler *profiler, const struct launch_info *info,
			      struct call *call)
{
	struct device *device = info->context->device;
	enum reason why = hazard_of_measuring(&call->step);

	if (why)
		return why;
	call->launch.ordinal = ++device->launch_count;
	return device_plan_skips(device->plan, call->launch.ordinal)
		       ? REASON_SKIPPED_REPEAT
		       : window_admit_launch(&profiler->window, info->context, call);
}

static enum disposition time_unread_graph(const struct launch_info *info, struct call *call)
{
	cache_evict_if_asked(info->context, info->request.config.hStream);
	call->events = (struct event_pair){ .context = info->context->handle };
	return event_timing_begin(&call->events, &info->request, info->data->correlationId,
				  &call->launch)
		       ? TIMED_BY_EVENTS
		       : DESCRIBED;
}

static enum disposition take_timed(struct profiler *profiler, const struct launch_info *info,
				   struct call *call, enum reason why)
{
	struct launch *launch = &call->launch;
	bool has_kernels = info->kernel || launch->kernel_count || why == REASON_GRAPH_UNREAD;

	window_close(&profiler->window);
	measurement_release(&profiler->measurement, false);
	launch->missing_reason = counters_explain(&profiler->measurement.counters,
						  why || has_kernels ? why : REASON_GRAPH_EMPTY);
	/* Turning the records on takes long, and abandoned work may give up waiting meanwhile. */
	if (!has_kernels || measurement_blocks_timing(&profiler->measurement) ||
	    profiler->measurement.phase == PHASE_ABANDONED)
		return DESCRIBED;
	if (why == REASON_GRAPH_UNREAD)
		return time_unread_graph(info, call);
	if (!timing_add(&profiler->timing, info->data->correlationId, launch)) {
		launch->missing_reason = reason_text(REASON_NOT_TIMED);
		return DESCRIBED;
	}
	cache_evict_if_asked(info->context, info->request.config.hStream);
	return TIMED;
}

static enum disposition measure(struct profiler *profiler, const struct launch_info *info,
				struct call *call)
{
	bool has_counters = info->context->device->plan->passes > 0;
	enum reason why = NO_REASON;

	launch_info_describe(info, &call->launch);
	/* The warp sampler must see a candidate that may win, and nothing is timed under it. */
	if (info->is_tuning) {
		call->launch.missing_reason = reason_text(REASON_TUNING);
		return DESCRIBED;
	}
	if (has_counters || !info->kernel) {
		bool is_read = launch_info_to_step(info, &call->step);

		call->launch.kernel_count = info->kernel ? 0 : step_kernel_count(&call->step);
		why = is_read ? call->step.why_only_timed : REASON_UNREAD_ARGUMENTS;
		if (is_read && has_counters && !(why = try_window(profiler, info, call)))
			return IN_WINDOW;
		step_finish(&call->step);
		profiler->measurement.expects_blocked_work |= why == REASON_GRAPH_WAITS;
	}
	return take_timed(profiler, info, call, why);
}

static bool is_left_out_by_exit(struct profiler *profiler)
{
	if (!(profiler->is_exit_waiting || profiler->has_left_out_threads) ||
	    pthread_equal(pthread_self(), profiler->exiting_thread))
		return false;
	if (!profiler->has_left_out_threads)
		link_note_loss(
			"A thread went on launching while its process exited. Those launches "
			"are not profiled.");
	profiler->has_left_out_threads = true;
	filter_count(VERDICT_UNSUPPORTED);
	return true;
}

static enum disposition take_accepted(struct profiler *profiler, struct launch_info *info,
				      struct call *call)
{
	/* The wait releases the call lock, so what was looked up must be looked up again. */
	if (info->context->device->plan->passes && profiler->window.state != WINDOW_RECORDED)
		measurement_wait_for_other_calls(&profiler->measurement);
	info->kernel = NULL;
	if (is_left_out_by_exit(profiler) || !launch_info_enter(info, call)) {
		filter_take_back();
		return PASSED_ON;
	}

	enum disposition disposition = profiler->program->capture_count
					       ? describe_during_capture(info, &call->launch)
					       : measure(profiler, info, call);
	context_leave();
	return disposition;
}

/* A few launches that the filters leave out cost less to replay than a second window would. */
static enum disposition take_rejected(struct profiler *profiler, const struct launch_info *info,
				      struct call *call)
{
	if (!window_is_open(&profiler->window) || info->is_tuning || !info->kernel ||
	    info->kernel->is_collective ||
	    !step_from_launch(&call->step, info->kernel, &info->request))
		return PASSED_ON;
	call->launch.is_unprofiled = true;
	if (window_admit_unprofiled(&profiler->window, info->context, call))
		return IN_WINDOW;
	step_finish(&call->step);
	return PASSED_ON;
}

static bool skips_tuning(const struct launch_info *info)
{
	const Acu__Settings *settings = info->program->settings;

	return settings->skips_tuning && info->context->device->plan->passes &&
	       settings->replay_mode == ACU__SETTINGS__REPLAY_MODE__KERNEL;
}

static enum disposition decide(struct profiler *profiler, struct launch_info *info,
			       struct call *call)
{
	const struct program *program = profiler->program;
	bool is_left_out = replay_mode_measures_ranges(program->settings->replay_mode);

	if (is_left_out && range_enter(&profiler->range, call, info))
		return call->disposition;
	if (program->capture_count)
		return is_left_out ? PASSED_ON : take_during_capture(info, &call->launch);
	if (is_left_out || !filter_is_on_for_launch()) {
		/* The counters are kept past a launch only if it is known to be no collective. */
		if (profiler->measurement.counters.context)
			launch_info_identify(info);
		return PASSED_ON;
	}
	if (info->request.graph && !graph_profiling_is_on(program)) {
		filter_count(VERDICT_UNSUPPORTED);
		return PASSED_ON;
	}
	if (info->request.graph && profiler->timing.is_by_node)
		return !filter_is_spent(0) && is_left_out_by_exit(profiler)
			       ? PASSED_ON
			       : nodes_enter(&profiler->nodes, info, call);
	call->is_unidentified = !launch_info_identify(info);
	if (call->is_unidentified)
		return PASSED_ON;
	info->is_tuning =
		skips_tuning(info) && tuning_follow_launch(&profiler->tuning, info->function);
	return launch_info_passes_filter(info, &call->launch) ? take_accepted(profiler, info, call)
							      : take_rejected(profiler, info, call);
}

/* A profiled launch behind such a one must not wait for it, as the host has yet to release it. */
static bool waits_for_host(const struct launch_info *info)
{
	struct step step = { .kernel = info->kernel, .config = info->request.config };

	if (!hazard_may_hold_stream(info->program, &step) ||
	    !step_from_launch(&step, info->kernel, &info->request))
		return false;

	bool waits = hazard_waits_for_host(info->context, &step);
	step_finish(&step);
	return waits;
}

static void let_run_unmeasured(struct profiler *profiler, const struct launch_info *info)
{
	struct measurement *measurement = &profiler->measurement;

	window_close(&profiler->window);
	/* A collective waits for other processes, which might be waiting for our lease. */
	if (measurement->counters.context &&
	    (!info->kernel || info->kernel->is_collective || measurement->are_counters_due))
		measurement_release(measurement, false);
	if (info->is_first && info->kernel && !info->kernel->is_collective &&
	    filter_may_accept(info->function))
		measurement_prepare_sampler(measurement, info->context);
	/* Idle counters are returned, which would leave the next candidate with cold caches. */
	if (info->is_tuning)
		measurement->closed_ns = clock_now_ns();
	if (waits_for_host(info))
		measurement_note_blocked_work(measurement);
	launch_info_notice(info);
}

enum disposition launch_call_enter(struct profiler *profiler, struct call *call)
{
	struct launch_info info;

	if (!launch_info_read(&info, profiler->program, call))
		return PASSED_ON;

	enum disposition disposition = decide(profiler, &info, call);
	if ((disposition == PASSED_ON || info.is_tuning) && !range_is_open(&profiler->range))
		let_run_unmeasured(profiler, &info);
	return disposition;
}
