#include "agent/cuda/intercept/dispatch.h"

#include "agent/base/exit.h"
#include "agent/callers/callers.h"
#include "agent/cuda/activity/records.h"
#include "agent/cuda/counters/device_plan.h"
#include "agent/cuda/kernels/cache.h"
#include "agent/cuda/source/instruction_counter.h"
#include "agent/link/link.h"
#include "agent/session/attachment.h"
#include "agent/session/timed_launches.h"

#define FINAL_DRAIN_NS (2 * NS_PER_SECOND)
#define LEAVING_DRAIN_NS (200 * NS_PER_US)
/* For CUPTI's start or its leaving, which may in turn be waiting for the caller. */
#define SWITCH_WAIT_NS (2 * NS_PER_SECOND)

static bool is_followed(const struct cuda_process *process)
{
	return process->subscription == SUBSCRIBED || process->subscription == LEAVING_IS_DUE;
}

/* Needs the call lock. NULL outside a profile. */
static struct profiler *profiler_of(struct cuda_process *process)
{
	return process->session.kind == PROFILE_SESSION && is_followed(process)
		       ? &process->session.profiler
		       : NULL;
}

static void tell_if_reported_all(struct cuda_process *process)
{
	if (process->session.kind == PROFILE_SESSION &&
	    profiler_has_reported_all(&process->session.profiler))
		link_expect_no_more(LINK_CUDA);
}

/* Needs the call lock. If true, release it and call records_flush(). */
static bool prepare_to_collect(struct cuda_process *process)
{
	timing_collect_events(&process->session.profiler.timing);
	return records_prepare_flush(&process->program);
}

/* A flush can wait for launch calls in progress, so it goes without the call lock. */
static void release_and_collect(struct cuda_process *process, bool wants_to)
{
	struct program *program = &process->program;
	bool collects = wants_to && profiler_of(process) && timed_launches_are_waiting() &&
			prepare_to_collect(process);

	tell_if_reported_all(process);
	call_lock_release(&program->lock);
	if (!collects)
		return;
	records_flush();
	timed_launches_deliver();
	call_lock_take(&program->lock);
	tell_if_reported_all(process);
	call_lock_release(&program->lock);
}

/* An SDK that cannot replay has no use for the memory map. */
static bool has_hooks(const struct call_rule *rule)
{
	return rule->serves_timing || api_can_replay();
}

void dispatch_watch_launched_modules(struct cuda_process *process, bool is_on)
{
	if (!process->needs_launched_modules || process->watches_launched_modules == is_on)
		return;
	api.cuptiEnableCallback(is_on, process->calls.subscriber, CUPTI_CB_DOMAIN_RESOURCE,
				CUPTI_CBID_RESOURCE_MODULE_PROFILED);
	process->watches_launched_modules = is_on;
}

/* Each kernel's binary is asked for only once, as the callback slows every launch. */
static void follow_launch_without_session(struct cuda_process *process, const struct call *call)
{
	struct launch_info info;

	if (launch_info_read(&info, &process->program, call) && info.request.handle)
		dispatch_watch_launched_modules(process, launch_info_notice(&info));
}

/* What the call changes in the program, whatever the session makes of it. */
static void follow_entry(struct cuda_process *process, const struct call *call)
{
	struct program *program = &process->program;
	const struct call_rule *rule = call->type->rule;

	/* A context from before an attachment shows only in calls, and a drain must know it. */
	if (process->late_start.has_older_contexts && call->data->context)
		context_find(program, call->data->context);
	if (rule->kind == CALL_UNLOAD || rule->kind == CALL_DESTROY_CONTEXT)
		kernel_forget_all(program);
	else if (rule->kind == CALL_BEGIN_CAPTURE)
		program->capture_count++;
	else if (rule->kind == CALL_END_CAPTURE)
		late_start_follow_capture(&process->late_start, program, call);
	else if (rule->kind == CALL_FOREIGN_WORK)
		program->may_be_blocked = api_can_replay();
	else if (call_launches(rule->kind) && (process->late_start.has_older_contexts ||
					       late_start_is_searching(&process->late_start)))
		late_start_follow(&process->late_start, program, call);
	else if (call_launches(rule->kind) && !program->settings)
		follow_launch_without_session(process, call);
	if (rule->before && has_hooks(rule))
		rule->before(program, call->data);
}

static bool ends_capture(enum call_kind kind, CUresult result)
{
	if (kind == CALL_BEGIN_CAPTURE)
		return result != CUDA_SUCCESS;
	/* A capture that went wrong is over too, unless the call itself was a mistake. */
	return kind == CALL_END_CAPTURE && result != CUDA_ERROR_ILLEGAL_STATE &&
	       result != CUDA_ERROR_INVALID_VALUE &&
	       result != CUDA_ERROR_STREAM_CAPTURE_UNMATCHED &&
	       result != CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
}

static void follow_exit(struct program *program, const struct call *call)
{
	const struct call_rule *rule = call->type->rule;

	if (program->capture_count && ends_capture(rule->kind, call_result(call)))
		program->capture_count--;
	program->memory.may_have_stale_globals |= rule->kind == CALL_UNLOAD;
	if (call_result(call))
		return;
	if (rule->kind == CALL_TIME_EVENTS)
		pauses_correct(&program->pauses, call->data->functionParams);
	memory_forbid_replay(&program->memory, rule->forbids_replay);
	if (rule->after && has_hooks(rule))
		rule->after(program, call->data);
}

/* CUPTI waits for the GPU as it leaves, which would spoil a capture and hang on blocked work. */
static bool is_harmed_by_leaving(enum call_kind kind)
{
	return kind == CALL_BEGIN_CAPTURE || kind == CALL_FOREIGN_WORK;
}

/* The program may go on using its events after the session in which it was held up. */
static void follow_event(struct program *program, const struct call *call)
{
	const struct step record = step_from_call(call->type, call->data);

	pauses_note_event(&program->pauses, &record, program->capture_count);
}

/* Needs the call lock, and releases it meanwhile. */
static void await_start(struct cuda_process *process)
{
	for (int64_t end = clock_now_ns() + SWITCH_WAIT_NS;
	     process->session.is_starting && clock_now_ns() < end;) {
		call_lock_release(&process->program.lock);
		clock_sleep_ns(NS_PER_MS);
		call_lock_take_after_waiters(&process->program.lock);
	}
}

/* A traced call never waits for the lock, which the end of a trace holds while the GPU drains. */
static void try_to_notice_context(struct cuda_process *process, struct call *call)
{
	CUcontext context = call->data->context;

	if (!process->late_start.has_older_contexts || !context ||
	    (context == call->noticed_context && call->session == call->noticed_session) ||
	    !call_lock_try(&process->program.lock))
		return;
	if (is_followed(process) && context_find(&process->program, context)) {
		call->noticed_context = context;
		call->noticed_session = call->session;
	}
	call_lock_release(&process->program.lock);
}

void dispatch_enter(struct cuda_process *process, struct call *call)
{
	struct program *program = &process->program;
	enum call_kind kind = call_kind_of(call);

	call->holds_lock = call->is_unidentified = false;
	call->session = process->session.serial;
	if (process->session.kind == TRACE_SESSION && call_is_for_work(call->type)) {
		call->disposition = TRACED;
		try_to_notice_context(process, call);
		tracer_enter_work(&process->session.tracer, call);
		return;
	}
	call->held_since_ns = clock_now_ns();
	call_lock_take_after_waiters(&program->lock);
	if (kind == CALL_BEGIN_CAPTURE)
		await_start(process);
	if (!is_followed(process)) {
		call->disposition = IGNORED;
		call_lock_release(&program->lock);
		for (int64_t end = clock_now_ns() + SWITCH_WAIT_NS;
		     is_harmed_by_leaving(kind) && process->subscription == LEAVING &&
		     clock_now_ns() < end;)
			clock_sleep_ns(NS_PER_MS);
		return;
	}
	if (!process->first_caller)
		process->first_caller = call;
	if (!process->must_keep_cupti &&
	    (call->type->is_for_graphs || call != process->first_caller))
		process->must_keep_cupti = true;
	call->session = process->session.serial;
	call->disposition = PASSED_ON;
	if (profiler_of(process))
		profiler_enter(&process->session.profiler, call);
	else if (kind == CALL_RECORD_EVENT && program->pauses.events)
		follow_event(program, call);
	if (call->holds_lock)
		return;
	follow_entry(process, call);
	call_lock_mark(&program->lock);
	release_and_collect(process, kind == CALL_DESTROY_CONTEXT);
	if (is_harmed_by_leaving(kind) || kind == CALL_DESTROY_CONTEXT)
		records_await_flushes();
}

/* Needs the call lock. If true, release it and call cuptiFinalize(). */
static bool prepare_to_leave(struct cuda_process *process, enum call_kind kind)
{
	struct program *program = &process->program;

	if (process->subscription != LEAVING_IS_DUE || program->is_exiting ||
	    process->must_keep_cupti)
		return false;
	if (!profiler_is_done(&process->session.profiler) || program->capture_count ||
	    !call_lock_is_quiet(&program->lock) || pauses_may_need_correction(&program->pauses) ||
	    !(call_waits(kind) || (call_launches(kind) && process->may_leave_at_launch)))
		return false;
	process->may_leave_at_launch = false;
	if (!context_drain_all(program, LEAVING_DRAIN_NS))
		return false;
	context_visit_all(program, instruction_counter_leave_device);
	snapshot_finish(&process->session.profiler.measurement.snapshot);
	return true;
}

void dispatch_exit(struct cuda_process *process, struct call *call)
{
	struct cuda_session *session = &process->session;
	struct program *program = &process->program;
	enum call_kind kind = call_kind_of(call);

	if (call->disposition == TRACED && call->session == session->serial)
		tracer_exit_work(&session->tracer, call);
	if (call->disposition == IGNORED || call->disposition == TRACED)
		return;
	/* A program may make millions of launches that the filters leave out. */
	if (call->disposition == PASSED_ON && call_launches(kind) && !call->nodes &&
	    !call->is_unidentified &&
	    (process->subscription == SUBSCRIBED || process->must_keep_cupti)) {
		call_lock_unmark(&program->lock);
		return;
	}
	if (call->disposition == TIMED_BY_EVENTS)
		event_timing_mark_end(&call->events);
	call->held_since_ns = clock_now_ns();
	if (!call->holds_lock) {
		call_lock_take(&program->lock);
		call_lock_unmark(&program->lock);
	}
	bool is_traced = session->kind == TRACE_SESSION;
	if (is_traced)
		tracer_exit(&session->tracer, call);
	else if (session->kind == PROFILE_SESSION && call->session == session->serial)
		profiler_exit(&session->profiler, call);
	step_finish(&call->step);
	free(call->nodes);
	call->nodes = NULL;
	follow_exit(program, call);
	if (kind == CALL_BEGIN_CAPTURE && !call_result(call))
		late_start_follow_capture(&process->late_start, program, call);

	bool leaves = prepare_to_leave(process, kind);
	if (leaves)
		process->subscription = LEAVING;
	release_and_collect(process, call_waits(kind));
	if (is_traced)
		tracer_after_exit(&session->tracer, call);
	if (leaves) {
		api.cuptiFinalize();
		session->serial++;
		process->subscription = HAS_LEFT;
	}
}

void dispatch_context(struct cuda_process *process, CUcontext handle, bool is_created)
{
	struct program *program = &process->program;

	call_lock_take(&program->lock);

	const struct context *context = context_find(program, handle);
	if (context && process->session.kind == TRACE_SESSION) {
		events_add_context(&process->session.tracer.events, context, is_created);
		program_renew_exit_handler(program);
	}
	if (context && !is_created) {
		if (profiler_of(process))
			profiler_leave_context(&process->session.profiler, context);
		instruction_counter_leave_context(context);
	}
	if (!is_created) {
		/* A session that has ended may still be waiting for them. */
		timing_collect_events(&process->session.profiler.timing);
		event_timing_abandon(&process->session.profiler.timing.events, handle);
		memory_remove_context(&program->memory, handle);
		context_forget(program, handle);
	}
	call_lock_release(&program->lock);
}

void dispatch_annotation(struct cuda_process *process)
{
	call_lock_take_after_waiters(&process->program.lock);
	if (profiler_of(process))
		range_on_annotation(&process->session.profiler.range);
	else if (process->session.kind == TRACE_SESSION)
		tracer_follow_switch(&process->session.tracer);
	call_lock_release(&process->program.lock);
}

/* Without counters, turning the callbacks off is enough. */
static void stop_following(struct cuda_process *process)
{
	process->subscription = HAS_LEFT;
	call_table_switch(&process->calls, ALL_CALLS, false);
}

bool dispatch_tick(struct cuda_process *process, bool is_asked)
{
	struct profiler *profiler = &process->session.profiler;
	struct program *program = &process->program;
	bool is_done = false;

	if (process->session.kind == TRACE_SESSION) {
		is_done = !tracer_tick(&process->session.tracer, is_asked);
		if (is_done && !exit_has_begun() && !process->expects_blocks &&
		    !attachment_is_possible())
			stop_following(process);
		return !is_done;
	}
	call_lock_take(&program->lock);
	if (is_followed(process) && !program->is_exiting && !program->capture_count) {
		profiler_tick(profiler);
		is_done = is_followed(process) && profiler_is_done(profiler) &&
			  !process->expects_blocks;
	}
	if (is_done) {
		callers_stop();
		process->subscription = api_can_replay() ? LEAVING_IS_DUE : HAS_LEFT;
		process->may_leave_at_launch = true;
	}

	bool goes_on = is_followed(process) && !program->is_exiting;
	release_and_collect(process, goes_on);
	if (is_done && !api_can_replay())
		stop_following(process);
	return goes_on;
}

/* Call it without the call lock, once the profiler has stood down. */
static void report_timed_launches(struct cuda_process *process)
{
	for (int64_t end = clock_now_ns() + FINAL_DRAIN_NS;
	     timed_launches_are_waiting() && link_is_up() && clock_now_ns() < end;
	     clock_sleep_ns(NS_PER_MS)) {
		call_lock_take(&process->program.lock);
		bool flushes = prepare_to_collect(process);
		call_lock_release(&process->program.lock);
		if (flushes)
			records_flush();
		timed_launches_deliver();
	}
	call_lock_take(&process->program.lock);
	event_timing_abandon(&process->session.profiler.timing.events, NULL);
	call_lock_release(&process->program.lock);
	timing_report_all(&process->session.profiler.timing);
	records_await_flushes();
	link_expect_no_more(LINK_CUDA);
}

void dispatch_process_exit(struct cuda_process *process)
{
	struct program *program = &process->program;

	call_lock_take_after_waiters(&program->lock);

	struct profiler *profiler = profiler_of(process);
	program->is_exiting = true;
	if (profiler) {
		profiler->exiting_thread = pthread_self();
		profiler->is_exit_waiting = true;
		profiler_stand_down(profiler);
		if (profiler->measurement.phase == PHASE_IDLE &&
		    !profiler->measurement.counters.context)
			snapshot_finish(&profiler->measurement.snapshot);
		else
			profiler->measurement.is_beyond_release = true;
	}
	if (is_followed(process))
		context_visit_all(program, instruction_counter_leave_device);
	call_lock_release(&program->lock);
	if (!profiler)
		return;
	report_timed_launches(process);
	call_lock_take(&program->lock);
	profiler->is_exit_waiting = false;
	call_lock_release(&program->lock);
}

void dispatch_end_session(struct cuda_process *process)
{
	struct cuda_session *session = &process->session;
	struct program *program = &process->program;
	enum session_kind kind = session->kind;
	int64_t held_since_ns = clock_now_ns();

	ticker_stop(&session->ticker);
	call_lock_take_after_waiters(&program->lock);
	call_lock_wait_for_other_calls(&program->lock);
	if (profiler_of(process)) {
		profiler_stand_down(&session->profiler);
		measurement_release(&session->profiler.measurement, true);
		pauses_end(program, held_since_ns);
	}
	if (process->subscription == LEAVING_IS_DUE)
		process->subscription = SUBSCRIBED;
	session->kind = NO_SESSION;
	session->serial++;
	program->settings = NULL;
	if (is_followed(process) && api.has_memory && records_drain(program, FLUSH_DRAIN_NS))
		context_visit_all(program, cache_release);
	/* Work is not followed until the next profile. */
	pauses_note_work(&program->pauses, NULL);
	/* They name the session's functions. */
	kernel_forget_all(program);
	call_lock_release(&program->lock);

	ticker_stop(&session->watchdog_ticker);
	if (kind == PROFILE_SESSION) {
		report_timed_launches(process);
		profiler_finish(&session->profiler);
	} else if (kind == TRACE_SESSION) {
		tracer_finish(&session->tracer);
	}
	device_plan_forget_all(program);
	modules_reset_hand_over(&program->modules);
}
