#include "agent/cuda/program/pauses.h"

#include <search.h>

#include "agent/cuda/program/program.h"
#include "proto/support/clock.h"

/* The clocks of the host and the GPU differ by some millionths, which shows only in a long pause.
 */
#define LONG_PAUSE_NS (20 * NS_PER_MS)
#define DRIFT_MAX 1e-3
#define READ_WITHIN_NS (5 * NS_PER_SECOND)

struct event {
	CUevent handle;
	/* Of the pauses, and of the work, when it was recorded. */
	int64_t total_ns;
	uint64_t work_count;
	struct step_queue queue;
	bool is_in_capture;
};

static int compare_events(const void *left, const void *right)
{
	uintptr_t a = *(const uintptr_t *)left, b = *(const uintptr_t *)right;

	return (a > b) - (a < b);
}

static struct event *find_event(const struct pauses *pauses, CUevent handle)
{
	struct event **found = tfind(&handle, &pauses->events, compare_events);

	return found ? *found : NULL;
}

void pauses_note_idle(struct pauses *pauses)
{
	if (!pauses->idle_since_ns)
		pauses->idle_since_ns = clock_now_ns();
}

void pauses_note_work(struct pauses *pauses, const struct step_queue *queue)
{
	pauses->has_several_streams =
		!queue || (!pauses->idle_since_ns && (pauses->has_several_streams ||
						      !step_queues_match(queue, &pauses->queue)));
	if (queue)
		pauses->queue = *queue;
	pauses->idle_since_ns = 0;
	pauses->work_count++;
}

void pauses_note_wait(struct program *program, const struct step *wait, uint64_t work_count)
{
	struct pauses *pauses = &program->pauses;
	const struct event *event = wait->event ? find_event(pauses, wait->event) : NULL;
	struct step_queue queue = event ? event->queue : step_queue_of(wait);

	if (wait->event)
		work_count = event && !event->is_in_capture ? event->work_count : UINT64_MAX;
	if (work_count == pauses->work_count &&
	    (wait->kind == CALL_WAIT_CONTEXT
		     ? program->contexts.count <= 1
		     : !pauses->has_several_streams && step_queues_match(&queue, &pauses->queue)))
		pauses_note_idle(pauses);
}

/* Records the event on an idle stream. Returns the host's time, or 0. */
static int64_t read_clocks(struct context *context, CUevent *event)
{
	if (!api.cuEventElapsedTime || !context_has_stream(context) ||
	    (!*event && api.cuEventCreate(event, CU_EVENT_DEFAULT)) ||
	    api.cuEventRecord(*event, context->stream))
		return 0;

	int64_t now_ns = clock_now_ns();
	return api.cuEventSynchronize(*event) ? 0 : now_ns;
}

static void start_clocks(struct context *context)
{
	/* The first event of a stream takes longer to arrive than later ones. */
	if (!context->clocks_started_ns && read_clocks(context, &context->clock_events[1]))
		context->clocks_started_ns = read_clocks(context, &context->clock_events[0]);
}

void pauses_expect(struct program *program, int64_t wait_ns)
{
	bool may_be_blocked = program->may_be_blocked;

	if (!program->pauses.events || program->capture_count || !api_can_replay())
		return;
	if (!program->pauses.idle_since_ns && !may_be_blocked) {
		context_drain_all(program, wait_ns);
		program->may_be_blocked = false;
	}
	/* After a function's lazy load, even our own stream may wait for the program's work. */
	if (program->pauses.idle_since_ns)
		context_visit_all(program, start_clocks);
}

/* How much more the GPU's clock has advanced than the host's, during the last `span_ns`. */
static int64_t measure_drift(struct context *context, int64_t span_ns)
{
	const CUevent *events = context->clock_events;
	double drift_ns = 0;
	int64_t now_ns;
	float elapsed_ms;

	if (!context->clocks_started_ns || !context_enter(context->handle))
		return 0;
	if ((now_ns = read_clocks(context, &context->clock_events[1])) &&
	    !api.cuEventElapsedTime(&elapsed_ms, events[0], events[1])) {
		double host_ns = (double)(now_ns - context->clocks_started_ns);

		drift_ns = (double)elapsed_ms * NS_PER_MS - host_ns;
		if ((double)span_ns < host_ns)
			drift_ns *= (double)span_ns / host_ns;
	}
	context_leave();
	return (double)llabs((int64_t)drift_ns) < DRIFT_MAX * (double)span_ns ? (int64_t)drift_ns
									      : 0;
}

void pauses_end(struct program *program, int64_t held_since_ns)
{
	struct pauses *pauses = &program->pauses;
	int64_t begun_ns =
		held_since_ns > pauses->idle_since_ns ? held_since_ns : pauses->idle_since_ns;

	if (!pauses->idle_since_ns || !pauses->events)
		return;

	int64_t span_ns = clock_now_ns() - begun_ns;
	if (span_ns > LONG_PAUSE_NS && program->contexts.count && !program->capture_count)
		pauses->total_ns += measure_drift(program->contexts.items[0], span_ns);
	/* Other threads that were held meanwhile must not add the same time again. */
	pauses->idle_since_ns = clock_now_ns();
	pauses->total_ns += pauses->idle_since_ns - begun_ns;
	if (span_ns > LONG_PAUSE_NS)
		pauses->long_one_ended_ns = pauses->idle_since_ns;
}

void pauses_note_event(struct pauses *pauses, const struct step *record, bool is_in_capture)
{
	struct event *known = find_event(pauses, record->event);
	struct event *event = known ? known : malloc(sizeof(*event));

	if (!event)
		return;
	*event = (struct event){ record->event, pauses->total_ns, pauses->work_count,
				 step_queue_of(record), is_in_capture };
	if (!known && !tsearch(event, &pauses->events, compare_events))
		free(event);
}

void pauses_correct(const struct pauses *pauses, const cuEventElapsedTime_params *call)
{
	const struct event *start = find_event(pauses, call->hStart);
	const struct event *end = find_event(pauses, call->hEnd);

	if (!start || !end || start->is_in_capture || end->is_in_capture)
		return;

	double elapsed_ms = *call->pMilliseconds;
	double corrected_ms = elapsed_ms - (double)(end->total_ns - start->total_ns) / NS_PER_MS;
	/* Between two events with nothing else in between, the correction may overshoot. */
	*call->pMilliseconds = corrected_ms * elapsed_ms > 0 ? (float)corrected_ms : 0;
}

bool pauses_may_need_correction(const struct pauses *pauses)
{
	return pauses->long_one_ended_ns &&
	       clock_now_ns() - pauses->long_one_ended_ns < READ_WITHIN_NS;
}
