#include "agent/cuda/intercept/profiler.h"

#include "agent/cuda/activity/records.h"
#include "agent/cuda/intercept/launch_call.h"
#include "agent/cuda/kernels/cache.h"
#include "agent/link/link.h"
#include "agent/session/filter.h"
#include "agent/session/timed_launches.h"
#include "proto/replay_mode.h"

/* The driver rounds allocations up and needs room for their page tables. */
#define ALLOCATION_MARGIN_BYTES (256UL << 20)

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
	counters_release(&profiler->measurement.counters);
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

	if (!(profiler->measurement.counters.context ||
	      (program->settings->flush_caches && api.has_memory)) ||
	    program->capture_count ||
	    (!api.cuMemGetInfo(&free_bytes, &total_bytes) && free_bytes >= bytes &&
	     free_bytes - bytes >= ALLOCATION_MARGIN_BYTES))
		return;
	stand_down(profiler, REASON_MEMORY_NEEDED);
	context_visit_all(program, cache_release);
}

static enum disposition enter_set_attribute(struct profiler *profiler, const struct call *call,
					    CUfunction function, CUfunction_attribute attribute,
					    int value)
{
	if (!measurement_will_replay(&profiler->measurement) ||
	    !call_log_depends_on_attribute(&profiler->measurement.log, function, attribute, value))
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
	const cuFuncSetAttribute_params *function = call->data->functionParams;
	const cuKernelSetAttribute_params *kernel = call->data->functionParams;
	bool measures_ranges =
		replay_mode_measures_ranges(profiler->program->settings->replay_mode);
	enum call_kind kind = call_kind_of(call);

	if (call_launches(kind))
		return launch_call_enter(profiler, call);
	if (measures_ranges && (call_transfers(kind) || call_waits(kind) || call_orders(kind)))
		return range_enter(&profiler->range, call, NULL) ? call->disposition : PASSED_ON;
	/* Their callbacks are on only if an earlier session measured ranges. */
	if (call_orders(kind))
		return HARMLESS_TO_WINDOW;

	switch (kind) {
	case CALL_FILL_8:
	case CALL_FILL_16:
	case CALL_FILL_32:
	case CALL_COPY:
		call->step = step_from_call(call->type, call->data->functionParams);
		return window_admit_transfer(&profiler->window, call->data->context, &call->step)
			       ? IN_WINDOW
			       : PASSED_ON;
	case CALL_HARMLESS:
	case CALL_OBSERVED:
	case CALL_ALLOCATE:
		return HARMLESS_TO_WINDOW;
	case CALL_SET_FUNCTION_ATTRIBUTE:
		return enter_set_attribute(profiler, call, function->hfunc, function->attrib,
					   function->value);
	case CALL_SET_KERNEL_ATTRIBUTE:
		return enter_set_attribute(profiler, call, (CUfunction)kernel->kernel,
					   kernel->attrib, kernel->val);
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

void profiler_enter(struct profiler *profiler, struct call *call)
{
	const struct call_rule *rule = call->type->rule;

	if (rule->demand)
		make_room(profiler, rule->demand(call->data));
	call->disposition = decide(profiler, call);
	profiler->described_calls += call->disposition == DESCRIBED;
	/* With no window to protect, a harmless call is not worth holding up other threads for. */
	call->holds_lock = call->disposition == IN_WINDOW ||
			   call->disposition == MEASURED_BY_NODE ||
			   (call->disposition == HARMLESS_TO_WINDOW && profiler->window.is_open);
	if (!call->holds_lock)
		window_make_way(&profiler->window, rule->kind);
}

void profiler_exit(struct profiler *profiler, struct call *call)
{
	struct program *program = profiler->program;
	struct launch *launch = call_launches(call_kind_of(call)) ? &call->launch : NULL;
	bool has_failed = call_result(call) != CUDA_SUCCESS;

	if (launch && call->is_unidentified && !has_failed)
		filter_lose_launch();
	switch (call->disposition) {
	case IN_WINDOW:
		if (has_failed && launch && !launch->is_unprofiled)
			filter_take_back();
		(has_failed ? window_cancel : window_commit)(&profiler->window, &call->step,
							     launch);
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
}

void profiler_leave_context(struct profiler *profiler, const struct context *context)
{
	bool is_in_use = range_is_open(&profiler->range) ||
			 profiler->measurement.counters.context == context;

	range_meet_context_end(&profiler->range, "the end of a context");
	if (is_in_use)
		stand_down(profiler, NO_REASON);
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
	return filter_is_spent(0) && !profiler->measurement.counters.context &&
	       !range_is_open(&profiler->range) && !profiler->timing.is_on &&
	       !profiler->program->lock.waiters;
}

bool profiler_has_reported_all(const struct profiler *profiler)
{
	return !profiler->described_calls && !profiler->program->lock.waiters &&
	       !profiler->window.is_open && !range_is_open(&profiler->range) &&
	       !timed_launches_are_waiting() && !records_are_being_flushed();
}

void profiler_finish(struct profiler *profiler)
{
	timing_stop(&profiler->timing);
	records_close();
	measurement_finish(&profiler->measurement);
	rotations_finish(&profiler->window.rotations);
}
