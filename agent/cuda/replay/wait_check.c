#include "agent/cuda/replay/wait_check.h"

#include "agent/cuda/replay/hazard.h"
#include "agent/session/timed_launches.h"
#include "proto/support/clock.h"

static unsigned *checked_forms_of(const struct step *step)
{
	if (step->kernel)
		return &step->kernel->checked_forms;
	return step->rotation ? &step->rotation->checked_forms : NULL;
}

/*
 * A warm-up, which need not wait, often has one block or the default stream. Finer forms would
 * cost much, as each check restarts the counters.
 */
static unsigned form_of(const struct step *step)
{
	return 1U << (2 * step_is_one_block(step) + !step_queue_of(step).stream);
}

static enum waiting waiting_of(struct program *program, const struct step *step)
{
	enum waiting worst = WAITING_IMPOSSIBLE;

	for (const struct step *part = step_first_part(step); part < step_parts_end(step); part++) {
		enum waiting waiting =
			part->kernel ? kernel_waiting(program, part->kernel, part != step) : worst;

		worst = waiting > worst ? waiting : worst;
	}
	return worst;
}

static bool has_passed(const struct step *step)
{
	const unsigned *checked_forms = checked_forms_of(step);

	return checked_forms && *checked_forms & form_of(step) &&
	       !(step->rotation && step->rotation->waits);
}

bool wait_check_is_needed(const struct context *context, const struct step *step)
{
	enum waiting waiting = waiting_of(context->program, step);

	/* With one pass, the checked launch could borrow from no round. */
	if (context->device->plan->passes == 1)
		return waiting == WAITING_POSSIBLE;
	return waiting > WAITING_UNLIKELY || (waiting == WAITING_UNLIKELY && !has_passed(step));
}

/* Holding a waiter up may make it give up, and giving up on a long kernel costs it its counters. */
static int64_t patience_for(const struct context *context, const struct step *step)
{
	if (!step_queue_of(step).stream)
		return STALL_NS;
	/* Page faults make a first launch slow. */
	return step_is_one_block(step) && !hazard_reaches_managed(context, step)
		       ? LIKELY_STALL_NS
		       : SUSPICIOUS_DRAIN_NS;
}

struct wait_check wait_check_begin(const struct context *context, struct call *call,
				   enum reason why)
{
	const struct step *step = &call->step;

	call->launch.rotation = step->rotation ? step->rotation->id : 0;
	return (struct wait_check){ .checked_forms = checked_forms_of(step),
				    .form = form_of(step),
				    .rotation = step->rotation,
				    .patience_ns = patience_for(context, step),
				    .kernel = step->kernel,
				    .waiting = waiting_of(context->program, step),
				    .why_not_replayed = why };
}

/* For a launch that has ended by itself. NULL if its repeats may be counted. */
static const char *why_only_timed(const struct wait_check *check, struct program *program)
{
	enum waiting waiting =
		check->kernel ? kernel_waiting(program, check->kernel, false) : check->waiting;

	if (waiting == WAITING_POSSIBLE)
		return reason_text_for_waiter(check->why_not_replayed);
	return waiting == WAITING_UNKNOWN ? reason_text(REASON_UNREAD_CODE) : NULL;
}

static void take_for_waiter(const struct wait_check *check, struct call *call)
{
	*check->checked_forms = 0;
	if (check->rotation)
		check->rotation->waits = WAITS_MAX;
	timed_launches_end_rotation(call->data->correlationId, reason_text(REASON_KNOWN_TO_WAIT));
}

void wait_check_end(struct wait_check *check, struct measurement *measurement, struct call *call)
{
	if (check->checked_forms && !call_result(call)) {
		bool has_ended = context_drain_all(measurement->program, check->patience_ns);
		const char *why = why_only_timed(check, measurement->program);

		if (!has_ended)
			measurement_note_blocked_work(measurement);
		if (!has_ended || (check->rotation && check->rotation->waits))
			take_for_waiter(check, call);
		else if (why)
			timed_launches_end_rotation(call->data->correlationId, why);
		else
			*check->checked_forms |= check->form;
	}
	check->checked_forms = NULL;
}
