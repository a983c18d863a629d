#include "agent/cuda/intercept/profiler.h"

#include "agent/cuda/activity/records.h"
#include "agent/cuda/intercept/launch_call.h"
#include "agent/cuda/kernels/cache.h"
#include "agent/link/link.h"
#include "agent/session/filter.h"
#include "agent/session/timed_launches.h"
#include "proto/replay_mode.h"
#include "proto/support/clock.h"

/* The driver rounds allocations up and needs room for their page tables. */
#define ALLOCATION_MARGIN_BYTES (256UL << 20)
/* A blocking upload returns just before its end. Only from then on can pauses be counted. */
#define UPLOAD_END_NS (50 * NS_PER_US)

void profiler_init(struct profiler *profiler, struct program *program, const char *binary_folder)
{
	*profiler = (struct profiler){
		program,
		.timing = { program, .is_by_node = program->settings->graph_profiling ==
						   ACU__SETTINGS__GRAPH_PROFILING__NODE },
		.window.measurement = &profiler->measurement,
		.range.measurement = &profiler->measurement,
		.nodes.window = &profiler->window,
	};
	measurement_init(&profiler->measurement, program, &profiler->timing, binary_folder);
}

/* `why_void` is for a range that has to be left before its end. */
static void stand_down(struct profiler *profiler, enum reason why_void)
{
	window_close(&profiler->window);
	range_cut_short(&profiler->range, why_void);
	measurement_release(&profiler->measurement, false);
}

void profiler_stand_down(struct profiler *profiler)
{
	stand_down(profiler, NO_REASON);
}

/* Our copies and CUPTI's buffers must never be why an allocation of the program fails. */
static void make_room(struct profiler *profiler, size_t bytes)
{
	struct program *program = profiler->program;
	size_t free_bytes, total_bytes;

	if (!(profiler->measurement.counters.context || profiler->measurement.phase != PHASE_IDLE ||
	      (program->settings->flush_caches && api.has_memory)) ||
	    program->capture_count ||
	    (!api.cuMemGetInfo(&free_bytes, &total_bytes) && free_bytes >= bytes &&
	     free_bytes - bytes >= ALLOCATION_MARGIN_BYTES))
		return;
	stand_down(profiler, REASON_MEMORY_NEEDED);
	context_visit_all(program, cache_release);
}

static enum disposition enter_set_attribute(struct profiler *profiler, const struct call *call,
					    struct attribute_change change)
{
	struct measurement *measurement = &profiler->measurement;

	if (!measurement_will_replay(measurement) ||
	    function_attributes_admit(&measurement->lowered_limits, &measurement->log,
				      measurement->plan.context->device->ordinal, change))
		return HARMLESS_TO_WINDOW;
	range_meet_unsupported(&profiler->range, call);
	return PASSED_ON;
}

/* XLA makes this call before the first launch of each kernel that has shared memory. */
static enum disposition enter_set_cache_config(struct profiler *profiler, const struct call *call)
{
	const cuFuncSetCacheConfig_params *parameters = call->data->functionParams;
	const struct measurement *measurement = &profiler->measurement;

	if (!measurement_will_replay(measurement) ||
	    !call_log_uses_function(&measurement->log, parameters->hfunc))
		return HARMLESS_TO_WINDOW;
	range_meet_unsupported(&profiler->range, call);
	return PASSED_ON;
}

static enum disposition enter_destroy_stream(struct profiler *profiler, const struct call *call)
{
	const cuStreamDestroy_v2_params *parameters = call->data->functionParams;

	if (profiler->window.state == WINDOW_RECORDED &&
	    !call_log_uses_stream(&profiler->measurement.log, parameters->hStream))
		return HARMLESS_TO_WINDOW;
	range_meet_unsupported(&profiler->range, call);
	return PASSED_ON;
}

/* Such work may wait for another process, which might be waiting for our lease. */
static void enter_foreign_work(struct profiler *profiler, const struct call *call)
{
	if (range_is_open(&profiler->range))
		range_meet_unsupported(&profiler->range, call);
	else
		stand_down(profiler, NO_REASON);
	profiler->measurement.expects_blocked_work |= call_kind_of(call) == CALL_FOREIGN_WORK;
}

static void enter_unprofiled_launch(struct profiler *profiler, const struct call *call)
{
	enter_foreign_work(profiler, call);
	if (range_is_open(&profiler->range))
		return;
	if (filter_is_on() && !profiler->has_explained_unprofiled)
		link_note_loss("Launches made by %s are not profiled.", call->data->functionName);
	profiler->has_explained_unprofiled |= filter_is_on();
	filter_count(VERDICT_UNSUPPORTED);
}

static void enter_capture(struct profiler *profiler, const struct call *call)
{
	stand_down(profiler, REASON_RANGE_CAPTURES);
	/* Other streams may launch during the capture, when the device cannot be introduced. */
	if (filter_is_on() && !filter_is_spent(0))
		launch_info_find_context(
			&(struct launch_info){ profiler->program, .data = call->data });
}

static enum disposition decide(struct profiler *profiler, struct call *call)
{
	const struct call_rule *rule = call->type->rule;
	const cuFuncSetAttribute_params *function = call->data->functionParams;
	const cuKernelSetAttribute_params *kernel = call->data->functionParams;
	bool measures_ranges =
		replay_mode_measures_ranges(profiler->program->settings->replay_mode);
	enum call_kind kind = call_kind_of(call);

	if (call_launches(kind))
		return launch_call_enter(profiler, call);
	if (rule->is_harmless && rule->is_harmless(profiler->program, call->data))
		return HARMLESS_TO_WINDOW;
	if (call_transfers(kind) || call_waits(kind) || call_orders(kind)) {
		call->step = step_from_call(call->type, call->data);
		if (!measures_ranges)
			return window_admit_call(&profiler->window, call);
		return range_enter(&profiler->range, call, NULL) ? call->disposition : PASSED_ON;
	}

	switch (kind) {
	case CALL_TIME_EVENTS:
	case CALL_HARMLESS:
	case CALL_OBSERVED:
	case CALL_ALLOCATE:
		return HARMLESS_TO_WINDOW;
	case CALL_SET_FUNCTION_ATTRIBUTE:
		return enter_set_attribute(profiler, call,
					   (struct attribute_change){ function->hfunc, false,
								      function->attrib,
								      function->value });
	case CALL_SET_KERNEL_ATTRIBUTE:
		return enter_set_attribute(profiler, call,
					   (struct attribute_change){ (CUfunction)kernel->kernel,
								      true, kernel->attrib,
								      kernel->val });
	case CALL_SET_CACHE_CONFIG:
		return enter_set_cache_config(profiler, call);
	case CALL_DESTROY_STREAM:
		return enter_destroy_stream(profiler, call);
	case CALL_UNPROFILED_LAUNCH:
		enter_unprofiled_launch(profiler, call);
		break;
	case CALL_PROFILER_START:
	case CALL_PROFILER_STOP:
		filter_switch(kind == CALL_PROFILER_START);
		if (measures_ranges)
			range_on_profiler_call(&profiler->range, kind == CALL_PROFILER_START);
		break;
	case CALL_DESTROY_CONTEXT:
		range_meet_context_end(&profiler->range, call->data->functionName);
		stand_down(profiler, NO_REASON);
		break;
	case CALL_BEGIN_CAPTURE:
		enter_capture(profiler, call);
		break;
	case CALL_FOREIGN_WORK:
		enter_foreign_work(profiler, call);
		break;
	default:
		range_meet_unsupported(&profiler->range, call);
	}
	return PASSED_ON;
}

/* What comes after this on the GPU's clock is the program's again. */
static void end_pause_on_entry(struct program *program, struct call *call)
{
	struct step_queue queue = step_queue_of(&call->step);
	enum call_kind kind = call_kind_of(call);

	pauses_end(program, call->held_since_ns);
	if (kind == CALL_RECORD_EVENT)
		pauses_note_event(&program->pauses, &call->step, program->capture_count);
	else if (call->type->gives_work || kind == CALL_FOREIGN_WORK ||
		 ((kind == CALL_CLOSING || kind == CALL_DESTROY_STREAM) &&
		  call->disposition != HARMLESS_TO_WINDOW))
		pauses_note_work(&program->pauses, queue.context ? &queue : NULL);
	call->work_count = program->pauses.work_count;
}

void profiler_enter(struct profiler *profiler, struct call *call)
{
	const struct call_rule *rule = call->type->rule;

	if (rule->demand)
		make_room(profiler, rule->demand(call->data));
	call->disposition = decide(profiler, call);
	profiler->described_calls += call->disposition == DESCRIBED;
	/* With no window to protect, a harmless call is not worth holding up other threads for. */
	call->holds_lock =
		call->disposition == IN_WINDOW || call->disposition == MEASURED_BY_NODE ||
		profiler->window.check.checked_forms ||
		(call->disposition == HARMLESS_TO_WINDOW && window_is_open(&profiler->window));
	if (!call->holds_lock && call->disposition != RECORDED)
		window_make_way(&profiler->window, rule->kind);
	end_pause_on_entry(profiler->program, call);
}

void profiler_exit(struct profiler *profiler, struct call *call)
{
	struct program *program = profiler->program;
	struct launch *launch = call_launches(call_kind_of(call)) ? &call->launch : NULL;
	bool has_failed = call_result(call) != CUDA_SUCCESS;

	if (launch && call->is_unidentified && !has_failed)
		filter_lose_launch();
	if (!has_failed && call_waits(call_kind_of(call)) && !call->type->may_return_early)
		pauses_note_wait(program, &call->step, call->work_count);
	/* A program releases a blocked kernel before it waits. */
	if (call_waits(call_kind_of(call)))
		profiler->measurement.has_blocked_kernel = false;
	if (call_waits(call_kind_of(call)) && program->pauses.idle_since_ns)
		profiler->measurement.expects_blocked_work = false;
	wait_check_end(&profiler->window.check, &profiler->measurement, call);
	switch (call->disposition) {
	case IN_WINDOW:
		if (has_failed && !call->launch.is_unprofiled)
			filter_take_back();
		window_end_launch(&profiler->window, call);
		break;
	case RECORDED:
		window_end_call(&profiler->window, call);
		if (call_kind_of(call) == CALL_HOST_COPY && !call->type->is_asynchronous)
			pauses_expect(program, UPLOAD_END_NS);
		break;
	case DESCRIBED:
		profiler->described_calls--;
		if (has_failed)
			filter_take_back();
		else
			timed_launches_report(launch);
		break;
	case TIMED:
		if (has_failed) {
			filter_take_back();
			timed_launches_cancel(call->data->correlationId);
		}
		break;
	case TIMED_BY_EVENTS:
		if (has_failed)
			filter_take_back();
		event_timing_end(&profiler->timing.events, call->events, has_failed);
		break;
	case TIMED_BY_NODE:
	case MEASURED_BY_NODE:
		nodes_exit(&profiler->nodes, call);
		break;
	case IN_RANGE:
		range_exit(&profiler->range, call);
		break;
	default:
		break;
	}
	if (program->is_exiting && launch && call->disposition != PASSED_ON)
		program_renew_exit_handler(program);
	if (program->settings->flush_caches && call_waits(call_kind_of(call)) &&
	    profiler_is_done(profiler) && !program->capture_count && !program->may_be_blocked)
		context_visit_all(program, cache_release);
	pauses_end(program, call->held_since_ns);
}

void profiler_leave_context(struct profiler *profiler, const struct context *context)
{
	struct measurement *measurement = &profiler->measurement;
	bool is_in_use = range_is_open(&profiler->range) ||
			 measurement->counters.context == context ||
			 (measurement->phase != PHASE_IDLE && measurement->plan.context == context);

	range_meet_context_end(&profiler->range, "the end of a context");
	if (!is_in_use)
		return;
	stand_down(profiler, NO_REASON);
	measurement_release(measurement, true);
}

void profiler_tick(struct profiler *profiler)
{
	window_tick(&profiler->window);
	measurement_tick(&profiler->measurement);
	timing_tick(&profiler->timing);
}

/* A thread that waits for quiet has a launch that is counted as accepted, but not yet made. */
bool profiler_is_done(const struct profiler *profiler)
{
	return filter_is_spent(0) && !measurement_blocks_timing(&profiler->measurement) &&
	       profiler->measurement.phase == PHASE_IDLE && !range_is_open(&profiler->range) &&
	       !profiler->timing.is_on && !profiler->timing.events.pairs.count &&
	       !profiler->program->lock.waiters;
}

bool profiler_has_reported_all(const struct profiler *profiler)
{
	return !profiler->described_calls && !profiler->program->lock.waiters &&
	       !window_is_open(&profiler->window) && !range_is_open(&profiler->range) &&
	       !timed_launches_are_waiting() && !records_are_being_flushed();
}

void profiler_finish(struct profiler *profiler)
{
	timing_stop(&profiler->timing);
	records_close();
	tuning_finish(&profiler->tuning);
	measurement_finish(&profiler->measurement);
	window_finish(&profiler->window);
}
