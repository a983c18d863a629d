#include "agent/cuda/replay/range.h"

#include "agent/cuda/kernels/cache.h"
#include "agent/cuda/replay/hazard.h"
#include "agent/cuda/replay/passes.h"
#include "agent/link/link.h"
#include "agent/ranges/ranges.h"
#include "agent/session/filter.h"
#include "agent/session/timed_launches.h"
#include "proto/support/clock.h"

/* For earlier work that may be waiting for the program. */
#define EARLIER_WORK_NS (500 * NS_PER_MS)

static bool is_recording(const struct range *range)
{
	return range->state == RANGE_COUNTED && measurement_will_replay(range->measurement);
}

void range_meet_unsupported(struct range *range, const struct call *call)
{
	if (!is_recording(range))
		return;
	range->measurement->refused_call = call->data->functionName;
	measurement_give_up(range->measurement, REASON_RANGE_CALL);
}

void range_meet_context_end(struct range *range, const char *call_name)
{
	if (!range_is_open(range))
		return;
	range_cut_short(range, NO_REASON);
	range->state = RANGE_ENDED_EARLY;
	range->ending_call = call_name;
}

static void watch(const struct range *range, bool is_idle, int64_t expected_ns)
{
	bool is_own = range->measurement->phase != PHASE_REPLAY;

	watchdog_arm(&range->measurement->watchdog,
		     (struct watched_work){ range->launch.function, ACU__UNIT__RANGE,
					    .is_own = is_own, .is_idle = is_idle },
		     expected_ns);
}

/* Queries do not reset the watchdog, since a program that polls makes no progress by them. */
static void watch_call(struct range *range, enum call_kind kind, bool is_entry)
{
	if (range->state != RANGE_COUNTED || kind == CALL_QUERY_EVENT || kind == CALL_QUERY_STREAM)
		return;
	range->calls_under_way += is_entry ? 1 : -1;
	watch(range, !range->calls_under_way, 0);
}

/* The name of the range that this thread's work begins, or NULL. */
static const char *name_of_new_range(const struct range *range, bool is_launch)
{
	const Acu__Filter *filter = range->measurement->program->settings->filter;
	bool is_on = filter->n_includes ? filter_is_on() : range->is_started;

	if (is_on && !filter->n_includes)
		return "range";
	if (is_on && filter_includes_thread())
		return ranges_find_include(filter);
	if (is_launch)
		filter_count(is_on ? VERDICT_NOT_INCLUDED : VERDICT_PROFILER_STOPPED);
	return NULL;
}

static enum reason start_counting(struct range *range)
{
	struct measurement *measurement = range->measurement;
	const struct measurement_plan plan = { range->context, COUNT_USER_RANGES,
					       .own_run = OWN_RUN_COUNTED };
	enum reason why = measurement_why_impossible(measurement->program);

	if (why ||
	    (why = measurement_open(measurement, plan, &(struct step){ .kind = CALL_HARMLESS })))
		return why;
	range->state = RANGE_COUNTED;
	range->calls_under_way = 0;
	if (snapshot_needs_prompt_proof(&measurement->snapshot))
		measurement_give_up(measurement, REASON_RANGE_MANAGED);
	if (!counters_push_range(&measurement->counters, 0))
		measurement_spoil(measurement, REASON_START_FAILED);
	return NO_REASON;
}

static void begin(struct range *range, struct call *call, CUstream stream, const char *name)
{
	struct counters *counters = &range->measurement->counters;
	struct program *program = range->measurement->program;
	struct launch_info info = { program, call->data, .request.config.hStream = stream };

	/* During the wait, another thread may begin the range, or a capture. */
	measurement_wait_for_other_calls(range->measurement);
	if (range->state != RANGE_OUTSIDE || program->capture_count)
		return;
	info.function = launch_info_find_context(&info) ? function_intern(name) : NULL;
	call->is_unidentified = !info.function || !context_enter(info.context->handle);
	if (call->is_unidentified)
		return;
	/* Its work on the chosen device may yet come. */
	range->state = info.context->device->plan->is_excluded ? RANGE_OUTSIDE : RANGE_LEFT_OUT;
	if (launch_info_passes_filter(&info, &range->launch)) {
		bool has_counters = info.context->device->plan->passes > 0;

		launch_info_describe(&info, &range->launch);
		range->state = RANGE_TIMED;
		range->context = info.context;
		if (has_counters)
			range->launch.missing_reason =
				counters_explain(counters, start_counting(range));
		if (range->state == RANGE_TIMED) {
			measurement_release(range->measurement, false);
			cache_evict_if_asked(info.context, stream);
		}
		range->is_behind_work = range->state == RANGE_TIMED && program->may_be_blocked &&
					!context_drain_all(program, EARLIER_WORK_NS);
		if (!has_counters && !range->is_behind_work)
			api.cuCtxSynchronize();
		range->begun_ns = clock_now_ns();
	}
	context_leave();
}

static enum reason why_not_repeatable(const struct range *range, struct step *step)
{
	struct measurement *measurement = range->measurement;
	enum reason why;

	if (hazard_of_measuring(step))
		return REASON_RANGE_ONLY_TIMED;
	if ((why = call_log_detach_from_host(&measurement->log, &measurement->program->memory, step,
					     (size_t)RANGE_HOST_MIB_MAX << 20, true)) ||
	    (why = hazard_of_step(range->context, step)))
		return why;
	if (hazard_reaches_host(range->context, step))
		return REASON_RANGE_REACHES_HOST;
	return snapshot_extend(&measurement->snapshot, step, true) ? NO_REASON : REASON_NO_ROOM;
}

static void meet_second_context(struct range *range)
{
	measurement_give_up(range->measurement, REASON_RANGE_SECOND_CONTEXT);
	if (!range->has_told_of_context &&
	    !range->measurement->program->settings->filter->n_devices)
		link_note_loss("A range has work on a second context or device, which its values "
			       "leave out.");
	range->has_told_of_context = true;
}

/* What goes into the capture itself is no work. */
static void meet_launch_beside_capture(struct range *range, CUstream stream)
{
	CUstreamCaptureStatus status;

	if (range->has_told_of_capture || filter_is_spent(0) || !name_of_new_range(range, false) ||
	    api.cuStreamIsCapturing(stream, &status) || status != CU_STREAM_CAPTURE_STATUS_NONE)
		return;
	link_note_loss("A range began during a stream capture, and leaves out its launches until "
		       "the capture ended.");
	range->has_told_of_capture = true;
}

static enum disposition take(struct range *range, struct call *call, struct launch_info *info,
			     CUstream stream)
{
	struct measurement *measurement = range->measurement;
	bool is_work = info || call_transfers(call_kind_of(call));

	if (context_of_stream(stream, call->data->context) != range->context->handle) {
		if (is_work)
			meet_second_context(range);
		return PASSED_ON;
	}
	if (!context_enter(range->context->handle))
		return PASSED_ON;
	if (info && !(launch_info_identify(info) && launch_info_to_step(info, &call->step))) {
		call->step = (struct step){ .kind = CALL_HARMLESS };
		measurement_give_up(measurement, REASON_RANGE_UNREAD_ARGUMENTS);
	}
	if (is_work && is_recording(range))
		measurement_give_up(measurement, why_not_repeatable(range, &call->step));
	context_leave();
	call->step.thread = pthread_self();
	call->measurement = measurement->serial;
	watch_call(range, call_kind_of(call), true);
	return IN_RANGE;
}

bool range_enter(struct range *range, struct call *call, struct launch_info *info)
{
	const struct program *program = range->measurement->program;
	const char *name;

	CUstream stream = (info ? info->request.config : call->step.config).hStream;
	if (range->state == RANGE_OUTSIDE && program->capture_count && info)
		meet_launch_beside_capture(range, stream);
	if (range->state == RANGE_OUTSIDE && !program->capture_count &&
	    (info || call_transfers(call_kind_of(call))) &&
	    (name = name_of_new_range(range, info != NULL)))
		begin(range, call, stream, name);
	if (range_is_open(range) && !program->capture_count) {
		call->disposition = take(range, call, info, stream);
		return true;
	}
	if (info && range->state == RANGE_ENDED_EARLY) {
		link_note_loss("A range ended early, at %s. Its later launches are not measured.",
			       range->ending_call);
		range->state = RANGE_LEFT_OUT;
	}
	return false;
}

static void count_kernels(struct range *range, const struct step *step)
{
	if (step->kernel && !range->launch.kernel_count) {
		range->stream = step->config.hStream;
		range->thread = step->thread;
	}
	range->launch.may_overlap |=
		step->graph ||
		(step->kernel &&
		 (step->config.hStream != range->stream ||
		  (range->stream == CU_STREAM_PER_THREAD && step->thread != range->thread)));
	range->launch.kernel_count += step_kernel_count(step);
}

void range_exit(struct range *range, struct call *call)
{
	enum call_kind kind = call_kind_of(call);

	if (!range_is_open(range) || call->measurement != range->measurement->serial)
		return;
	watch_call(range, kind, false);
	if (call_result(call))
		return;
	count_kernels(range, &call->step);
	if (is_recording(range) && !call_log_append_call(&range->measurement->log, call->type,
							 &call->step, RANGE_STEPS_MAX))
		measurement_give_up(range->measurement, REASON_RANGE_TOO_LONG);
}

static void prepare_log(void *owner)
{
	const struct range *range = owner;

	if (is_recording(range) && !call_log_prepare(&range->measurement->log))
		measurement_give_up(range->measurement, REASON_NO_ROOM_FOR_LOG);
}

static bool issue_range(void *owner)
{
	const struct range *range = owner;
	struct counters *counters = &range->measurement->counters;
	const struct call_log *log = &range->measurement->log;

	watch(range, false, range->lasted_ns);
	return counters_push_range(counters, 0) && call_log_issue(log, 0, log->steps.count) &&
	       counters_pop_range(counters);
}

static enum reason make_passes(void *owner)
{
	const struct range *range = owner;
	const struct pass_work work = { owner, .issue = issue_range };

	passes_count(range->measurement, &work, 0, 1);
	if (!measurement_will_replay(range->measurement))
		return NO_REASON;
	return passes_read_source(range->measurement, &work,
				  range->launch.may_overlap ? REASON_NO_COUNTS_OF_OVERLAP
							    : NO_REASON);
}

static void end_counted(struct range *range, enum reason why_void)
{
	struct measurement *measurement = range->measurement;

	if (why_void)
		measurement_spoil(measurement, why_void);
	if (!counters_pop_range(&measurement->counters))
		measurement_spoil(measurement, REASON_OWN_RUN_FAILED);
	range->lasted_ns = clock_now_ns() - range->begun_ns;
	if (!call_lock_is_quiet(&measurement->program->lock))
		measurement_give_up(measurement, REASON_RANGE_BLOCKING_CALL);
	measurement_add_launch(measurement, &range->launch);
	measurement_close(measurement, &(struct replay){ range, prepare_log, make_passes });
}

static void end_timed(struct range *range, enum reason why_void)
{
	/* A wait would hang if that work waits for the program, and would time it too. */
	if (!why_void && range->is_behind_work)
		why_void = REASON_EARLIER_WORK;
	if (why_void)
		range->launch.missing_reason = reason_text(why_void);
	else if (!api.cuCtxSynchronize())
		range->launch.duration_ns = clock_now_ns() - range->begun_ns;
	watchdog_disarm(&range->measurement->watchdog);
	timed_launches_report(&range->launch);
}

static void abandon(struct range *range, enum reason why)
{
	if (range->state == RANGE_TIMED) {
		end_timed(range, why);
	} else {
		watchdog_disarm(&range->measurement->watchdog);
		measurement_add_launch(range->measurement, &range->launch);
		measurement_abandon(range->measurement, why);
	}
	range->state = RANGE_LEFT_OUT;
}

void range_cut_short(struct range *range, enum reason why_void)
{
	struct program *program = range->measurement->program;

	if (!range_is_open(range))
		return;
	/* Its work may be waiting for a later exit handler. */
	if (program->is_exiting && !context_drain_all(program, STALL_NS)) {
		abandon(range, REASON_MAY_WAIT_FOR_PROGRAM);
		return;
	}

	bool is_entered = context_enter(range->context->handle);
	watch(range, false, 0);
	(range->state == RANGE_COUNTED ? end_counted : end_timed)(range, why_void);
	if (is_entered)
		context_leave();
	range->state = RANGE_LEFT_OUT;
}

static void end(struct range *range)
{
	if (is_recording(range))
		call_lock_wait_for_other_calls(&range->measurement->program->lock);
	range_cut_short(range, NO_REASON);
	range->state = RANGE_OUTSIDE;
}

void range_on_profiler_call(struct range *range, bool is_start)
{
	const Acu__Settings *settings = range->measurement->program->settings;

	if (settings->ignore_profiler_calls || settings->filter->n_includes)
		return;
	range->is_started = is_start;
	if (!is_start)
		end(range);
}

void range_on_annotation(struct range *range)
{
	const Acu__Filter *filter = range->measurement->program->settings->filter;

	if (range->state != RANGE_OUTSIDE && filter->n_includes && !ranges_find_include(filter))
		end(range);
}
