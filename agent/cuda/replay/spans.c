#include "agent/cuda/replay/spans.h"

#include "agent/cuda/counters/device_plan.h"
#include "agent/cuda/counters/series.h"
#include "agent/cuda/kernels/cache.h"
#include "agent/cuda/replay/passes.h"
#include "agent/cuda/replay/rotation.h"
#include "agent/link/link.h"
#include "proto/support/clock.h"

/* With fewer in a process, starting the fast counters takes longer than it saves. */
#define REPEATS_MIN 32
/* A burst can be over before a process that was held up has made its launch. */
#define SERIES_ATTEMPTS 3
/* What a selective pass adds to each launch that it counts. */
#define SELECTION_NS (50 * NS_PER_US)

/* What one pass costs on an H100: to start and stop, and for each launch that it counts. */
struct pass_cost {
	int64_t fixed_ns;
	int64_t launch_ns;
};

static const struct pass_cost fast_cost = { 10 * NS_PER_MS, 100 * NS_PER_US };
static const struct pass_cost slow_cost = { 25 * NS_PER_MS, 700 * NS_PER_US };

struct spans {
	struct measurement *measurement;
	struct spans_request request;
	struct measured_launch *launches;
	/* The places of the present span. */
	size_t first;
	size_t end;
	/* How many of those its passes count. */
	size_t count;
	bool leaves_out;
	/* While series are taken: the pass, and whether a launch has missed its burst. */
	bool takes_series;
	unsigned series_pass;
	bool has_missed;
};

static const struct step *step_of(const struct spans *spans, size_t place)
{
	return &spans->measurement->log.steps.items[spans->launches[place].step];
}

static void watch(const struct spans *spans, const struct step *step)
{
	if (call_launches(step->kind))
		watchdog_arm(
			&spans->measurement->watchdog,
			(struct watched_work){ step->kernel ? step->kernel->function->id
							    : spans->launches->function,
					       step->kernel ? ACU__UNIT__KERNEL : ACU__UNIT__GRAPH,
					       .is_node = spans->request.are_nodes },
			spans->request.expected_ns);
}

/* One stream keeps the order, so the program's waits and events are left out. */
static bool issue_steps(const struct spans *spans, size_t first_step, size_t end_step)
{
	for (size_t i = first_step; i < end_step; i++) {
		const struct step *step = &spans->measurement->log.steps.items[i];

		watch(spans, step);
		if (!step_is_work(step))
			continue;
		spans->measurement->counters.has_only_idled = false;
		if (step_issue(step, spans->measurement->plan.context->stream))
			return false;
	}
	return true;
}

static bool issue_in_burst(struct spans *spans, size_t place)
{
	struct measurement *measurement = spans->measurement;
	const struct measured_launch *launch = &spans->launches[place];

	if (api.cuCtxSynchronize() || (measurement->program->settings->flush_caches &&
				       !cache_evict(measurement->plan.context)))
		return false;
	watchdog_disarm(&measurement->watchdog);

	bool is_sampled = series_begin_launch(spans->series_pass, place, launch->undisturbed_ns);
	bool has_run =
		issue_steps(spans, launch->step, launch->step + 1) && !api.cuCtxSynchronize();
	watchdog_disarm(&measurement->watchdog);
	spans->has_missed |= is_sampled && !series_end_launch();
	return has_run;
}

static bool issue_between_marks(const struct spans *spans, size_t place)
{
	struct counters *counters = &spans->measurement->counters;
	size_t step = spans->launches[place].step;

	if (counters->setup.counted == COUNT_USER_RANGES)
		return counters_push_range(counters, place - spans->first) &&
		       issue_steps(spans, step, step + 1) && counters_pop_range(counters);
	return counters_mark_kernel(counters, KERNEL_BEGINS) &&
	       issue_steps(spans, step, step + 1) && counters_mark_kernel(counters, KERNEL_ENDS);
}

static bool issue_launch(struct spans *spans, size_t place)
{
	struct counters *counters = &spans->measurement->counters;
	size_t step = spans->launches[place].step;

	counters->source.place = place;
	if (spans->takes_series && spans->launches[place].is_wanted)
		return issue_in_burst(spans, place);
	if (!counters->is_in_pass ||
	    (!spans->launches[place].is_wanted && (counters->source_pass || spans->leaves_out)))
		return issue_steps(spans, step, step + 1);
	if (!issue_between_marks(spans, place))
		return false;
	counters->has_only_idled = true;
	return true;
}

static bool issue_span(void *owner)
{
	struct spans *spans = owner;
	const struct measured_launch *launches = spans->launches;

	for (size_t i = spans->first; i < spans->end; i++)
		if ((i > spans->first &&
		     !issue_steps(spans, launches[i - 1].step + 1, launches[i].step)) ||
		    !issue_launch(spans, i))
			return false;
	return true;
}

static bool issue_earlier(void *owner)
{
	const struct spans *spans = owner;

	return issue_steps(spans, 0, spans->launches[spans->first].step) &&
	       !api.cuStreamSynchronize(spans->measurement->plan.context->stream);
}

static bool issue_later(void *owner)
{
	const struct spans *spans = owner;

	return issue_steps(spans, spans->launches[spans->end - 1].step + 1,
			   spans->measurement->log.steps.count) &&
	       !api.cuStreamSynchronize(spans->measurement->plan.context->stream);
}

static struct pass_work work_of(struct spans *spans)
{
	return (struct pass_work){ spans, issue_span, issue_earlier,
				   snapshot_saves_all(&spans->measurement->snapshot)
					   ? NULL
					   : issue_later };
}

/* Makes the span reach from the first wanted launch to the last. False if there is none. */
static bool span_all_wanted(struct spans *spans)
{
	spans->first = spans->end = 0;
	for (size_t i = spans->request.launch_end; i > 0; i--) {
		if (!spans->launches[i - 1].is_wanted)
			continue;
		spans->first = i - 1;
		spans->end = spans->end ? spans->end : i;
	}
	return spans->end > 0;
}

/* It takes in unwanted launches where that costs less than another span would. */
static bool advance_span(struct spans *spans, struct pass_cost cost, size_t capacity)
{
	size_t begin = spans->end;
	int64_t earlier_ns = 0;

	spans->first = spans->end = spans->count = 0;
	for (size_t i = 0; i < spans->request.launch_end; i++) {
		bool is_wanted = i >= begin && spans->launches[i].is_wanted;
		size_t unwanted = spans->end && !spans->leaves_out ? i - spans->end : 0;

		if (is_wanted && spans->end &&
		    (spans->count + unwanted >= capacity ||
		     (int64_t)unwanted * cost.launch_ns > cost.fixed_ns + earlier_ns))
			break;
		if (is_wanted) {
			spans->first = spans->end ? spans->first : i;
			spans->end = i + 1;
			spans->count += unwanted + 1;
		}
		earlier_ns += (int64_t)spans->launches[i].undisturbed_ns;
	}
	return spans->end > 0;
}

static size_t longest_span(struct spans spans, struct pass_cost cost)
{
	size_t most = measurement_capacity(spans.measurement, spans.measurement->plan.counted);
	size_t longest = 0;

	for (spans.end = 0; advance_span(&spans, cost, most);)
		if (spans.count > longest)
			longest = spans.count;
	return longest;
}

static struct counter_setup setup_for(const struct spans *spans, const Acu__DevicePlan *plan,
				      size_t launch_count)
{
	return (struct counter_setup){ plan, spans->measurement->plan.counted,
				       .capacity = launch_count };
}

/* For a span from the first wanted launch to the last. */
static bool is_selection_worthwhile(const struct spans *spans, const Acu__DevicePlan *plan,
				    struct pass_cost cost)
{
	const struct measurement *measurement = spans->measurement;
	int64_t gain_ns = 0;

	for (size_t i = spans->first; i < spans->end; i++)
		gain_ns += spans->launches[i].is_wanted ? -SELECTION_NS : cost.launch_ns;
	return gain_ns > 0 && measurement->plan.counted == COUNT_KERNELS &&
	       measurement_capacity(measurement, COUNT_KERNELS) > 1 &&
	       counters_can_select(&measurement->counters) &&
	       !counters_serve(&measurement->counters, measurement->plan.context,
			       setup_for(spans, plan, spans->end - spans->first));
}

static bool acquire(struct spans *spans, const Acu__DevicePlan *plan, size_t launch_count)
{
	struct measurement *measurement = spans->measurement;
	struct counter_setup setup = setup_for(spans, plan, launch_count);

	setup.is_selective = spans->leaves_out && !plan->is_device_wide;

	enum reason why =
		counters_acquire(&measurement->counters, measurement->plan.context, setup);
	if (why)
		measurement_spoil(measurement, why);
	spans->leaves_out = passes_can_leave_out(measurement);
	return !why;
}

static void count_wanted(struct spans *spans, const Acu__DevicePlan *plan, struct pass_cost cost)
{
	struct measurement *measurement = spans->measurement;
	const struct pass_work work = work_of(spans);

	if (!span_all_wanted(spans))
		return;
	spans->leaves_out = plan->is_device_wide || is_selection_worthwhile(spans, plan, cost);

	size_t longest = longest_span(*spans, cost), last_end = spans->end;
	spans->end = 0;
	while (measurement_will_replay(measurement) && spans->end < last_end &&
	       acquire(spans, plan, longest) &&
	       advance_span(spans, cost, measurement->counters.capacity)) {
		passes_count(measurement, &work, spans->first, spans->end - spans->first);
		if (spans->end < last_end && measurement_has_had_its_turn(measurement) &&
		    counters_are_wanted())
			counters_release(&measurement->counters);
	}
}

/* With --launch-last, a later launch of the same kernel would only push it out of the report. */
static bool is_chosen(const struct spans *spans, size_t place)
{
	uint32_t kept = spans->measurement->program->settings->last_launches, later = 0;

	for (size_t i = place + 1; later < kept && i < spans->request.launch_end; i++)
		later += spans->launches[i].is_profiled &&
			 spans->launches[i].function == spans->launches[place].function;
	return spans->launches[place].is_profiled && place < spans->request.launch_end &&
	       (!kept || later < kept);
}

/* Returns whether any is a repeat. */
static bool want_chosen(const struct spans *spans)
{
	uint64_t earlier_repeats = spans->measurement->repeat_count;

	for (size_t i = 0; i < spans->measurement->launches.count; i++) {
		struct rotation *rotation = step_of(spans, i)->rotation;

		spans->launches[i].is_wanted = is_chosen(spans, i);
		if (spans->launches[i].is_wanted && rotation) {
			spans->measurement->repeat_count += rotation->was_replayed;
			rotation->was_replayed = true;
		}
	}
	return spans->measurement->repeat_count > earlier_repeats;
}

static void leave_out_repeats(struct spans *spans)
{
	struct measurement *measurement = spans->measurement;
	const Acu__DevicePlan *plan = device_plan_of_group(measurement->plan.context->device,
							   ACU__COUNTER_GROUP__FAST_COUNTERS);
	Acu__Empty empty = ACU__EMPTY__INIT;

	if (!plan)
		return;
	count_wanted(spans, plan, fast_cost);

	Acu__WorkerReply *reply = link_call(AGENT_MESSAGE(REPEATS_CHECK, repeats_check, &empty));
	if (reply && reply->kind_case == ACU__WORKER_REPLY__KIND_REPEATS)
		for (size_t i = 0;
		     i < reply->repeats->n_launches && i < measurement->launches.count; i++)
			spans->launches[i].is_wanted &= !reply->repeats->launches[i];
	message_free(reply);
}

static void want_first_few(const struct spans *spans)
{
	uint32_t most = spans->measurement->program->settings->source_launches;

	for (size_t i = 0; i < spans->measurement->launches.count; i++) {
		struct measured_launch *launch = &spans->launches[i];
		struct rotation *rotation = step_of(spans, i)->rotation;

		launch->is_wanted = is_chosen(spans, i);
		if (!launch->is_wanted || !most || !rotation)
			continue;
		launch->skips_source = rotation->source_launches == most;
		launch->is_wanted = !launch->skips_source;
		rotation->source_launches += launch->is_wanted;
	}
}

/* A disassembler takes about as long to start as a short window's passes do. */
static void announce_code(const struct spans *spans, uint32_t device)
{
	VECTOR(const struct function *) functions = { 0 };

	for (size_t i = 0; i < spans->request.launch_end; i++) {
		const struct step *step = step_of(spans, i);

		if (!spans->launches[i].is_profiled || !step->kernel || !step->rotation ||
		    step->rotation->is_code_announced)
			continue;
		step->rotation->is_code_announced = vector_push(&functions, step->kernel->function);
	}
	if (functions.count)
		values_announce(&spans->measurement->counters.source.values, device,
				functions.items, functions.count);
	free(functions.items);
}

static void time_launches(struct spans *spans)
{
	struct measurement *measurement = spans->measurement;
	const struct pass_work work = work_of(spans);

	spans->first = 0;
	spans->end = spans->request.launch_end;
	if (spans->end && !counters_pause(&measurement->counters, measurement->plan.context))
		passes_time(measurement, &work, spans->end);
}

static enum reason read_source(struct spans *spans)
{
	const struct pass_work work = work_of(spans);

	want_first_few(spans);
	if (!span_all_wanted(spans))
		return NO_REASON;
	return passes_read_source(spans->measurement, &work,
				  spans->measurement->plan.counted == COUNT_USER_RANGES
					  ? REASON_NO_COUNTS_OF_GRAPHS
					  : NO_REASON);
}

static void take_series(struct spans *spans, unsigned pass_count)
{
	struct measurement *measurement = spans->measurement;
	const struct pass_work work = work_of(spans);

	for (size_t i = 0; i < measurement->launches.count; i++)
		spans->launches[i].is_wanted = is_chosen(spans, i);

	bool is_well = span_all_wanted(spans) &&
		       !counters_pause(&measurement->counters, measurement->plan.context);
	spans->takes_series = true;
	for (; is_well && spans->series_pass < pass_count; spans->series_pass++) {
		spans->has_missed = true;
		for (int i = 0; is_well && spans->has_missed && i < SERIES_ATTEMPTS; i++) {
			spans->has_missed = false;
			is_well = passes_run_uncounted(measurement, &work);
		}
	}
}

enum reason spans_replay(struct measurement *measurement, struct spans_request request)
{
	struct spans spans = { measurement, request, .launches = measurement->launches.items };
	const Acu__DevicePlan *plan = measurement->plan.context->device->plan;
	bool reads_source = plan->counts_instructions || plan->samples_warps;
	enum reason why = NO_REASON;
	bool has_repeats = want_chosen(&spans) && measurement->repeat_count >= REPEATS_MIN &&
			   measurement->program->settings->shares_slow_counters;
	/* Timing stops the counters, so it waits if they can be used as they are. */
	bool is_timed_last =
		!has_repeats && counters_serve(&measurement->counters, measurement->plan.context,
					       setup_for(&spans, plan, request.launch_end));

	if (reads_source && !measurement->program->settings->last_launches)
		announce_code(&spans, plan->device);
	if (!is_timed_last)
		time_launches(&spans);
	if (has_repeats)
		leave_out_repeats(&spans);
	count_wanted(&spans, plan, slow_cost);
	if (measurement_will_replay(measurement) && reads_source)
		why = read_source(&spans);
	if (is_timed_last && measurement->missing_reason != REASON_REPLAY_FAILED)
		time_launches(&spans);
	if (measurement_will_replay(measurement) && plan->series_passes)
		take_series(&spans, plan->series_passes);
	return why;
}
