#include "agent/cuda/intercept/tracer.h"

#include "agent/base/exit.h"
#include "agent/cuda/activity/records.h"
#include "agent/session/attachment.h"
#include "agent/session/session.h"
#include "agent/trace/delivery.h"
#include "agent/trace/trace.h"

#define FINAL_DRAIN_NS (2 * NS_PER_SECOND)
/* After a wait: more than a few processes' turns on the GPU, unless that was last in vain. */
#define WAIT_DRAIN_NS (25 * NS_PER_MS)
#define BUSY_DRAIN_NS (250 * NS_PER_US)
/* A launch that is in progress as records go off may reach the GPU only after a drain. */
#define SPARE_DRAINS 3

static void follow_work(struct tracer *tracer)
{
	if (!tracer->follows_work)
		tracer->follows_work =
			!call_table_switch(tracer->calls, CALLS_FOR_WORK, true).refused;
}

bool tracer_start(struct tracer *tracer, struct program *program, const Acu__Settings *settings,
		  struct call_table *calls, struct ticker *ticker, bool follows_launches)
{
	*tracer =
		(struct tracer){ program, calls, ticker, .is_live = settings->live_interval_ns != 0,
				 .waits_for_profiler_start = settings->wait_for_profiler_start };
	tracer->is_to_mute_launches = tracer->is_live && !follows_launches;
	session_join_trace(settings);

	CUptiResult result = events_open(&tracer->events, program, settings->trace_kinds);
	if (result) {
		link_note_unprofiled("CUPTI gives no activity records (%s)",
				     api_result_name(result));
		return false;
	}
	tracer->is_recording = trace_is_on();
	if (tracer->is_recording && (result = events_switch(&tracer->events, true)))
		link_note_loss("Some kinds of event are not traced: CUPTI answers %s.",
			       api_result_name(result));
	if (trace_has(ACU__TRACE_KIND__TRACE_COPY))
		call_table_switch(calls, CALLS_FOR_MIGRATIONS, true);
	/* The program may have managed memory from before. */
	if (attachment_is_active())
		events_add_migrations(&tracer->events);
	if (exit_may_be_abrupt())
		follow_work(tracer);
	else if (tracer->is_live)
		call_table_switch(calls, CALLS_THAT_LAUNCH, true);
	if (tracer->is_live)
		live_note_collection(&tracer->collection, 0);
	(tracer->follows_work ? delivery_has_all_work : delivery_expect_work)(LINK_CUDA);
	return true;
}

static void resume_during_exit(struct tracer *tracer)
{
	call_lock_take(&tracer->program->lock);
	tracer->is_stopped = false;
	tracer->exiting_thread = 0;
	tracer->due_kernels = tracer->events.kernel_count;
	tracer->is_recording = true;
	events_switch(&tracer->events, true);
	call_lock_release(&tracer->program->lock);
	program_renew_exit_handler(tracer->program);
}

/* The first launch is slow anyway, as its module is loaded. No later one waits. */
static void await_sampler(struct tracer *tracer, const struct call *call)
{
	if (!call->data->context || atomic_exchange(&tracer->has_awaited_sampler, true))
		return;
	events_add_live_start(&tracer->events, call->data->context, call->data->contextUid);
	if (!attachment_is_active())
		live_await_sampler(trace_is_on());
}

void tracer_await_sampler(struct tracer *tracer)
{
	struct program *program = tracer->program;

	call_lock_take(&program->lock);
	for (size_t i = 0; i < program->contexts.count; i++)
		events_add_live_start(&tracer->events, program->contexts.items[i]->handle,
				      program->contexts.items[i]->id);
	call_lock_release(&program->lock);
	live_await_sampler(trace_is_on());
}

void tracer_enter_work(struct tracer *tracer, const struct call *call)
{
	if (!call->type->gives_work)
		return;
	if (tracer->is_live && !tracer->has_awaited_sampler && call_launches(call_kind_of(call)))
		await_sampler(tracer, call);
	tracer->begun++;
	if (!trace_is_on())
		return;
	delivery_expect_work(LINK_CUDA);
	if (tracer->is_stopped && tracer->exiting_thread == trace_thread() && link_is_up())
		resume_during_exit(tracer);
}

void tracer_exit_work(struct tracer *tracer, const struct call *call)
{
	tracer->ended += call->type->gives_work;
	if (tracer->has_awaited_sampler && atomic_exchange(&tracer->is_to_mute_launches, false) &&
	    !tracer->follows_work && !exit_has_begun())
		call_table_turn_work_off(tracer->calls);
	if (call_result(call) || tracer->is_stopped || !tracer->follows_work)
		return;
	if (call->type->launches_one_kernel && exit_has_begun() &&
	    trace_has(ACU__TRACE_KIND__TRACE_KERNEL) && trace_is_on() &&
	    !tracer->program->capture_count)
		tracer->due_kernels++;
	if (call->type->may_wait && !tracer->exiting_thread)
		delivery_after_wait(tracer->ticker);
}

void tracer_follow_switch(struct tracer *tracer)
{
	bool is_on = trace_is_on();

	if (!tracer->is_stopped && atomic_exchange(&tracer->is_recording, is_on) != is_on)
		events_switch(&tracer->events, is_on);
}

void tracer_exit(struct tracer *tracer, const struct call *call)
{
	bool is_start = call_kind_of(call) == CALL_PROFILER_START;

	if ((is_start || call_kind_of(call) == CALL_PROFILER_STOP) && !tracer->is_stopped &&
	    trace_switch(is_start))
		tracer_follow_switch(tracer);
	if (call->type->allocates_managed && !call_result(call) && !tracer->is_stopped)
		events_add_migrations(&tracer->events);
}

void tracer_after_exit(struct tracer *tracer, const struct call *call)
{
	/* The program has said where the work that matters begins. */
	if (call_kind_of(call) == CALL_PROFILER_START && tracer->has_awaited_sampler &&
	    !attachment_is_active() && trace_is_on() && tracer->waits_for_profiler_start &&
	    !atomic_exchange(&tracer->has_started, true))
		live_await_sampler(true);
	if (call_kind_of(call) == CALL_DESTROY_CONTEXT && tracer->follows_work && !exit_has_begun())
		delivery_after_wait(tracer->ticker);
}

/* Needs the call lock. A GPU that is busy is no sign of work that waits for the host. */
static bool is_idle(struct tracer *tracer)
{
	struct program *program = tracer->program;
	bool may_be_blocked = program->may_be_blocked;

	tracer->was_busy =
		!records_drain(program, tracer->was_busy ? BUSY_DRAIN_NS : WAIT_DRAIN_NS);
	program->may_be_blocked = may_be_blocked && tracer->was_busy;
	return !tracer->was_busy;
}

/* A call counts itself before it expects work, so one of us sees the other. */
static void declare_collected(struct tracer *tracer, unsigned begun)
{
	tracer->collected = begun;
	delivery_has_all_work(LINK_CUDA);
	if (tracer->begun != begun)
		delivery_expect_work(LINK_CUDA);
}

/* False if the GPU is still at work. Until `deadline_ns`, it waits for captures to end. */
static bool stop_and_collect(struct tracer *tracer, int64_t deadline_ns)
{
	struct program *program = tracer->program;
	unsigned spare_drains = SPARE_DRAINS;

	for (bool is_last = false; !is_last; clock_sleep_ns(NS_PER_MS)) {
		is_last = clock_now_ns() >= deadline_ns || attachment_is_stopped();
		call_lock_take(&program->lock);
		if ((is_last || !program->capture_count) &&
		    !atomic_exchange(&tracer->is_stopped, true))
			events_stop(&tracer->events);

		bool is_drained = records_drain(program, FINAL_DRAIN_NS);
		bool flushes =
			is_drained && !is_last && spare_drains && records_prepare_flush(program);
		call_lock_release(&program->lock);
		if (flushes)
			records_flush();
		if (flushes && records_are_pending()) {
			spare_drains--;
			continue;
		}
		if (!(is_drained || is_last) || !records_flush_all(program))
			continue;
		if (is_drained)
			live_note_all_work();
		return true;
	}
	link_note("A process's trace ended while its GPU was at work, so its last events are "
		  "missing.");
	return false;
}

static void collect_at_exit(struct tracer *tracer)
{
	follow_work(tracer);

	unsigned begun = tracer->begun;
	if (stop_and_collect(tracer, 0)) {
		if (tracer->due_kernels > tracer->events.kernel_count)
			outbox_count_lost(tracer->due_kernels - tracer->events.kernel_count, 0, 0);
		declare_collected(tracer, begun);
	}
	session_finish_trace();
}

static void collect_finished(struct tracer *tracer)
{
	call_lock_take(&tracer->program->lock);

	unsigned ended = tracer->ended, begun = tracer->begun;
	bool is_all = tracer->follows_work && begun == ended &&
		      (begun == tracer->collected || is_idle(tracer));
	bool flushes = records_prepare_flush(tracer->program);
	tracer->is_stopped = flushes && !link_is_up();
	call_lock_release(&tracer->program->lock);
	if (tracer->is_stopped)
		events_switch(&tracer->events, false);
	if (flushes)
		records_flush();
	if (flushes && records_are_pending())
		live_note_work();
	if (flushes && tracer->is_live)
		live_note_collection(&tracer->collection, records_missing_since_ns());
	if (flushes && is_all && tracer->due_kernels <= tracer->events.kernel_count)
		declare_collected(tracer, begun);
}

bool tracer_tick(struct tracer *tracer, bool is_asked)
{
	tracer->events.own_thread = trace_thread();
	if (is_asked && tracer->exiting_thread && !tracer->is_stopped)
		collect_at_exit(tracer);
	else if (!tracer->is_stopped && (is_asked || !exit_has_begun()))
		collect_finished(tracer);
	/* The records of calls come late, and must not wait for the next batch. */
	if (!is_asked && exit_may_be_abrupt() && !link_is_for_dispatch_counts() &&
	    !outbox_is_empty())
		delivery_hurry();
	return link_is_up() || !(tracer->is_stopped || exit_has_begun());
}

void tracer_on_process_exit(struct tracer *tracer)
{
	if (!atomic_exchange(&tracer->exiting_thread, trace_thread()))
		delivery_after_wait(tracer->ticker);
}

void tracer_stop(struct tracer *tracer, int64_t deadline_ns)
{
	if (!tracer->is_stopped)
		tracer->has_all_work = stop_and_collect(tracer, deadline_ns);
}

void tracer_finish(struct tracer *tracer)
{
	tracer_stop(tracer, 0);
	if (tracer->has_all_work)
		delivery_has_all_work(LINK_CUDA);
	events_close(&tracer->events);
	delivery_drain();
}
