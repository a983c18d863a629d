#include "agent/cuda/replay/range.h"

#include <stdio.h>

#include "agent/cuda/intercept/launch_call.h"
#include "agent/cuda/kernels/cache.h"
#include "agent/cuda/program/call_lock.h"
#include "agent/cuda/replay/call_log.h"
#include "agent/cuda/replay/hazard.h"
#include "agent/cuda/replay/launch_info.h"
#include "agent/cuda/replay/measurement.h"
#include "agent/cuda/replay/watchdog.h"
#include "agent/cuda/snapshot/snapshot.h"
#include "agent/link/link.h"
#include "agent/ranges/ranges.h"
#include "agent/session/filter.h"
#include "agent/session/timed_launches.h"
#include "proto/protocol.h"
#include "proto/replay_mode.h"
#include "proto/support/clock.h"

#define STEPS_MAX 65536
#define REASON_BYTES 256
#define OTHER_MODE "; --replay-mode app-range needs no replay"

enum span_state {
	/* Between ranges, or in one that has had no work yet. */
	SPAN_OUTSIDE,
	SPAN_LEFT_OUT,
	/* Its values look whole, so the user must hear of any further launch in it. */
	SPAN_ENDED_EARLY,
	SPAN_TIMED,
	SPAN_COUNTED,
};

static bool is_started;

static struct {
	enum span_state state;
	struct context *context;
	struct launch launch;
	size_t host_bytes;
	/* Of its first kernel. */
	CUstream stream;
	pthread_t thread;
	int64_t begun_ns;
	int64_t lasted_ns;
	unsigned calls_under_way;
	const char *ending_call;
	char reason[REASON_BYTES];
} span;

bool span_is_the_unit(void)
{
	return replay_mode_measures_ranges(settings->replay_mode);
}

bool span_is_open(void)
{
	return span.state >= SPAN_TIMED;
}

static bool is_recording(void)
{
	return span.state == SPAN_COUNTED && round_now.will_replay;
}

static void give_up(const char *why)
{
	if (!why || !is_recording())
		return;
	snprintf(span.reason, sizeof(span.reason), "%s" OTHER_MODE, why);
	round_give_up(span.reason);
}

void span_meet_unsupported(const CUpti_CallbackData *call)
{
	char why[REASON_BYTES - sizeof(OTHER_MODE)];

	if (!is_recording())
		return;
	snprintf(why, sizeof(why), "not replayed, as it calls %s, which a range must not",
		 call->functionName);
	give_up(why);
}

void span_meet_context_end(const char *call_name)
{
	if (!span_is_open())
		return;
	span_cut_short(NULL);
	span.state = SPAN_ENDED_EARLY;
	span.ending_call = call_name;
}

static void explain_early_end(void)
{
	link_note_loss("A range ended early, at %s. Its later launches are not measured.",
		       span.ending_call);
	span.state = SPAN_LEFT_OUT;
}

/* A program that polls makes no progress by it. */
static void watch_call(enum call_kind kind, bool is_entry)
{
	if (span.state != SPAN_COUNTED || kind == CALL_QUERY_EVENT || kind == CALL_QUERY_STREAM)
		return;
	if (is_entry ? ++span.calls_under_way : --span.calls_under_way)
		watchdog_arm(span.launch.function, ACU__UNIT__RANGE, 0);
	else
		watchdog_arm_for_idle_range(span.launch.function);
}

/* The name of the range that this thread's work begins, or NULL. */
static const char *name_of_new_range(bool is_launch)
{
	bool is_named = settings->filter->n_includes > 0;
	bool is_on = is_named ? filter_is_on() : is_started;

	if (is_on && !is_named)
		return "range";
	if (is_on && filter_includes_thread())
		return ranges_find_include(settings->filter);
	if (is_launch)
		filter_count(is_on ? VERDICT_NOT_INCLUDED : VERDICT_PROFILER_STOPPED);
	return NULL;
}

static const char *start_counting(void)
{
	const struct round_plan plan = { span.context, COUNT_SPANS, FIRST_RUN_REDONE,
					 .first = &(struct step){ .kind = CALL_HARMLESS } };
	const char *why = sighting_why_no_counters();

	if (why || (why = round_open(&plan)))
		return why;
	span.state = SPAN_COUNTED;
	span.calls_under_way = 0;
	if (snapshot_needs_prompt_proof())
		give_up("not replayed, as the program has managed memory");
	if (!counters_begin_span(0))
		round_spoil("the GPU failed as the counters started");
	return NULL;
}

static void begin(const CUpti_CallbackData *call, CUstream stream, const char *name)
{
	struct sighting seen = { .call = call, .request.config.hStream = stream };

	/* The wait gives up the gate, so another thread may have begun the range, or a capture. */
	sighting_wait_for_other_calls();
	if (span.state != SPAN_OUTSIDE || context_capture_count || !sighting_find_context(&seen) ||
	    !(seen.function = function_intern(name)) || !context_enter(seen.context->handle))
		return;
	span.state = SPAN_LEFT_OUT;
	if (sighting_passes_filter(&seen, &span.launch)) {
		sighting_describe(&seen, &span.launch);
		span.state = SPAN_TIMED;
		span.context = seen.context;
		span.host_bytes = 0;
		if (seen.context->device->plan->passes)
			span.launch.missing_reason = start_counting();
		if (span.state == SPAN_TIMED) {
			counters_release();
			cache_evict_if_asked(seen.context, stream);
		}
		if (!seen.context->device->plan->passes && !context_may_be_stalled)
			api.cuCtxSynchronize();
		span.begun_ns = clock_now_ns();
	}
	context_leave();
}

static const char *why_not_repeatable(struct step *step)
{
	const char *why = hazard_of_measuring(step);

	if (why)
		return "not replayed, as it has a collective, or a graph that is only timed";
	if ((why = span_step_leave_host(step, &span.host_bytes)) ||
	    (why = hazard_of_step(span.context, step)))
		return why;
	if (hazard_reaches_host(step))
		return "not replayed, as it reaches pinned or managed memory";
	return snapshot_extend(step, true) ? NULL
					   : "not replayed, as there is no room to save its memory";
}

static enum disposition take(CUpti_CallbackId id, const CUpti_CallbackData *call,
			     struct sighting *seen, struct pending_call *pending)
{
	enum call_kind kind = calls_rule(id)->kind;
	bool is_work = call_launches(kind) || call_transfers(kind);
	CUstream stream = seen ? seen->request.config.hStream : pending->step.config.hStream;

	if (context_of_stream(stream, call->context) != span.context->handle) {
		if (is_work)
			give_up("not replayed, as it has work on a second context or device");
		return MARKED;
	}
	if (!context_enter(span.context->handle))
		return MARKED;
	if (seen && !(sighting_identify(seen) && sighting_to_step(seen, &pending->step))) {
		pending->step = (struct step){ .kind = CALL_HARMLESS };
		give_up("not replayed, as the arguments of a launch could not be read");
	}
	if (is_work && is_recording())
		give_up(why_not_repeatable(&pending->step));
	context_leave();
	pending->step.thread = pthread_self();
	pending->round = round_now.serial;
	watch_call(kind, true);
	return SPANNED;
}

enum disposition span_enter(CUpti_CallbackId id, const CUpti_CallbackData *call,
			    struct pending_call *pending)
{
	enum call_kind kind = calls_rule(id)->kind;
	bool is_launch = call_launches(kind);
	struct sighting seen;
	const char *name;

	if (is_launch && !sighting_read(&seen, id, call))
		return MARKED;
	if (!is_launch)
		pending->step = span_step_from_call(id, call);
	if (span.state == SPAN_OUTSIDE && !context_capture_count &&
	    (is_launch || call_transfers(kind)) && (name = name_of_new_range(is_launch)))
		begin(call, (is_launch ? seen.request.config : pending->step.config).hStream, name);

	if (span_is_open() && !context_capture_count)
		return take(id, call, is_launch ? &seen : NULL, pending);
	if (is_launch && span.state == SPAN_ENDED_EARLY)
		explain_early_end();
	if (is_launch)
		launch_call_leave_out(id, call);
	return MARKED;
}

static void record(struct step *step)
{
	if (round_now.steps.count < STEPS_MAX && vector_push(&round_now.steps, *step))
		*step = (struct step){ 0 };
	else
		give_up("not replayed, as it has over " STRINGIFY(STEPS_MAX) " calls");
}

static void count_kernels(const struct step *step)
{
	if (step->kernel && !span.launch.kernel_count) {
		span.stream = step->config.hStream;
		span.thread = step->thread;
	}
	span.launch.may_overlap |=
		step->graph ||
		(step->kernel &&
		 (step->config.hStream != span.stream ||
		  (span.stream == CU_STREAM_PER_THREAD && step->thread != span.thread)));
	span.launch.kernel_count += step_kernel_count(step);
}

/* Steps are recorded as their calls return, so a wait comes after all that it waited for. */
void span_exit(CUpti_CallbackId id, struct pending_call *pending, bool has_succeeded)
{
	struct step wait = { CALL_WAIT_STREAM, .config.hStream = pending->step.config.hStream,
			     .thread = pending->step.thread };
	enum call_kind kind = calls_rule(id)->kind;
	bool is_of_this_range = span_is_open() && pending->round == round_now.serial;

	if (is_of_this_range)
		watch_call(kind, false);
	if (is_of_this_range && has_succeeded) {
		count_kernels(&pending->step);
		if (is_recording())
			record(&pending->step);
		if (is_recording() && (kind == CALL_WAIT_COPY || kind == CALL_HOST_COPY) &&
		    !calls_is_asynchronous(id))
			record(&wait);
	}
	step_finish(&pending->step);
}

static bool issue_range(void)
{
	watchdog_arm(span.launch.function, ACU__UNIT__RANGE, span.lasted_ns);
	return counters_begin_span(0) && span_steps_issue() && counters_end_span();
}

static void end_counted(void)
{
	if (!counters_end_span())
		round_spoil("the GPU failed during the first pass");
	span.lasted_ns = clock_now_ns() - span.begun_ns;
	if (!gate_is_quiet())
		give_up("not replayed, as another thread stayed in a call at its end");
	round_add_launch(&span.launch);
	round_end_first_run();
	if (is_recording() && !span_steps_prepare(span.host_bytes))
		give_up("not replayed, as the driver had no room for its events or copies");
	round_report(&(struct replay){
		.issue = issue_range,
		.why_no_counts = span.launch.may_overlap ? WHY_NO_COUNTS_OF_OVERLAP : NULL });
	span_steps_release();
	round_close();
}

static void end_timed(const char *why_void)
{
	if (why_void)
		span.launch.missing_reason = why_void;
	else if (!api.cuCtxSynchronize())
		span.launch.duration_ns = clock_now_ns() - span.begun_ns;
	watchdog_disarm();
	timed_launches_report(&span.launch);
}

void span_cut_short(const char *why_void)
{
	if (!span_is_open())
		return;

	bool is_entered = context_enter(span.context->handle);
	watchdog_arm(span.launch.function, ACU__UNIT__RANGE, 0);
	if (span.state == SPAN_COUNTED && why_void)
		round_spoil(why_void);
	if (span.state == SPAN_COUNTED)
		end_counted();
	else
		end_timed(why_void);
	if (is_entered)
		context_leave();
	span.state = SPAN_LEFT_OUT;
}

static void end(void)
{
	if (is_recording())
		sighting_wait_for_other_calls();
	span_cut_short(NULL);
	span.state = SPAN_OUTSIDE;
}

void span_on_profiler_call(bool is_start)
{
	if (settings->ignore_profiler_calls || settings->filter->n_includes)
		return;
	is_started = is_start;
	if (!is_start)
		end();
}

void span_on_range_change(void)
{
	if (span.state != SPAN_OUTSIDE && !ranges_find_include(settings->filter))
		end();
}
