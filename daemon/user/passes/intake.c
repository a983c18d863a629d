#include "daemon/user/passes/intake.h"

#include "daemon/user/passes/runs.h"

void intake_init(struct intake *intake, struct session *session)
{
	*intake = (struct intake){ .session = session, .rotations = rotations_create() };
	held_launches_init(&intake->held, session->recorder, session->loop);
}

static void detach(struct intake *intake)
{
	if (intake->attached)
		intake->attached->counters->operations->detach(intake->attachment);
}

void intake_finish(struct intake *intake)
{
	held_launches_finish(&intake->held);
	detach(intake);
	g_hash_table_unref(intake->rotations);
}

static bool is_in_later_run(const struct session *session)
{
	return session->runs && runs_current(session->runs);
}

void intake_introduce(struct intake *intake, pid_t pid, const Acu__Hello *hello)
{
	struct session *session = intake->session;

	if (!is_in_later_run(session))
		intake->process = recorder_process(session->recorder, pid, hello);
	if (session->runs)
		intake->across_runs = runs_identify_process(session->runs, hello);
}

/*
 * The agent has only checked that it ends by itself, so all its counters are borrowed. One that a
 * replay has timed has lost its counters instead.
 */
static bool is_timed_in_rotation(const struct finished_launch *launch)
{
	const Acu__Launch *message = launch->measurement.launch;

	return message->rotation && message->duration_ns && !launch->undisturbed_ns &&
	       launch->device->plan.passes > 1;
}

/* Returns why values are still missing, for g_free(). `collected` may be NULL. */
static char *supplement(struct intake *intake, struct finished_launch *launch,
			const struct collected *collected, double *values,
			struct round_state *round)
{
	const struct session *session = intake->session;
	struct counter_source *counters = launch->device->counters;
	const char *missing_reason = launch->measurement.missing_reason;

	if ((collected && collected->data.has_all_passes) ||
	    (!launch->measurement.launch->rotation && !session->runs))
		return g_strdup(missing_reason);

	const char *why = counters->operations->why_no_merging(counters);
	if (!why) {
		*round = rotations_supplement(intake->rotations, session->spill, launch, collected,
					      values);
		why = round->why_gaps;
	}
	bool is_by_choice = !*missing_reason || session->request->settings->replay_mode ==
							ACU__SETTINGS__REPLAY_MODE__ROTATE;
	if (round->completed && !is_by_choice)
		recorder_note(session->recorder, false,
			      "Some launches take their passes from their repeats: %s.",
			      missing_reason);
	if (!why)
		return g_strdup("");
	return is_by_choice ? g_strdup(why) : g_strconcat(missing_reason, "; ", why, NULL);
}

/* Scripts pair these lines with the output that the program writes between them. */
void intake_announce(struct intake *intake, struct finished_launch *launch)
{
	struct session *session = intake->session;
	bool gets_one_pass = session->runs && device_runs_needed(launch->device) <= 1;

	if (!is_in_later_run(session) && !launch->is_announced &&
	    !launch->measurement.launch->is_unprofiled)
		recorder_announce(session->recorder, launch,
				  gets_one_pass ? 1 : launch->device->plan.passes);
}

void intake_add(struct intake *intake, struct finished_launch launch,
		const struct collected *collected)
{
	struct session *session = intake->session;
	g_autofree double *values = NULL;
	g_autofree char *missing_reason = NULL;
	struct round_state round = { 0 };

	launch.process = intake->process;
	session->run_launch_count++;
	if (session->runs)
		intake_announce(intake, &launch);
	if (session->runs && device_runs_needed(launch.device) > 1) {
		runs_add(session->runs, intake->across_runs, &launch, collected);
		return;
	}
	/* The first run gave it all that it can get. */
	if (is_in_later_run(session))
		return;

	if (is_timed_in_rotation(&launch))
		values = counters_make_empty(launch.device);
	else if (collected && collected->is_fast)
		values = counters_evaluate_fast(launch.device, &collected->data, collected->place,
						&(struct fingerprint){ 0 });
	else if (collected)
		values = counters_evaluate(launch.device, &collected->data, collected->place);
	if (values) {
		launch.passes = collected ? collected->passes : launch.passes;
		missing_reason = supplement(intake, &launch, collected, values, &round);
		launch.measurement = (struct measurement){ launch.measurement.launch, values,
							   .missing_reason = missing_reason };
	} else if (collected) {
		launch.measurement.missing_reason = WHY_UNREADABLE;
	}
	held_launches_add(&intake->held, &launch, round);
}

bool intake_start_process_counters(struct intake *intake, const struct device *device, pid_t pid,
				   pid_t waiting_thread)
{
	if (!device->plan.passes || !device->counters->operations->attach)
		return false;
	if (intake->attached != device) {
		detach(intake);
		intake->attached = device;
		intake->attachment = device->counters->operations->attach(device->counters, pid);
	}
	device->counters->operations->begin_launch(intake->attachment, waiting_thread);
	return true;
}

bool intake_end_process_counters(struct intake *intake, struct finished_launch launch)
{
	if (intake->attached != launch.device)
		return false;

	double *values = g_new(double, evaluator_counters(launch.device->evaluator)->len);
	launch.device->counters->operations->end_launch(intake->attachment, values);
	launch.measurement.counters = values;
	intake_add(intake, launch, NULL);
	g_free(values);
	return true;
}
