#include "daemon/user/worker/shutdown.h"

#include "daemon/user/passes/runs.h"
#include "daemon/user/worker/conditions.h"
#include "daemon/user/worker/telemetry.h"
#include "proto/message.h"
#include "proto/support/failure.h"

/* How long agents may stay connected after the client says that the target has ended. */
#define FINISH_GRACE_SECONDS 2
/* For what was measured to reach the client, once the monitor has ended the session or died. */
#define FAREWELL_SECONDS 3
#define FAREWELL_POLL_US 5000

typedef void step_fn(struct session *session);

struct ending {
	struct session *session;
	struct event *grace;
	/* What follows when the last agent has left, or NULL. */
	step_fn *once_alone;
	struct event *conclusion;
	struct event *farewell;
	/* Why the monitor has ended the session, until the client is told. */
	GError *dismissal;
	bool has_recorded_all;
};

/* Records some of what was held back. Returns whether that was all. */
static bool record_the_rest(struct ending *ending)
{
	struct session *session = ending->session;

	if (!ending->has_recorded_all && !(session->runs && runs_record_some(session->runs))) {
		telemetry_conclude(session->telemetry);
		recorder_summarise(session->recorder);
		ending->has_recorded_all = true;
	}
	return ending->has_recorded_all;
}

static void conclude(int fd, short events, void *data)
{
	struct ending *ending = data;
	struct session *session = ending->session;
	(void)fd, (void)events;

	if (!record_the_rest(ending)) {
		evtimer_add(ending->conclusion, &(struct timeval){ 0 });
		return;
	}

	Acu__FilterStats *tally = sightings_tally(&session->sightings);
	session_tell_client(session, (Acu__SessionMessage)MESSAGE_WITH(ACU__SESSION_MESSAGE,
								       FINISHED, finished, tally));
	message_free(tally);
}

static void start_conclusion(struct session *session, size_t token)
{
	(void)token;
	evtimer_add(session->ending->conclusion, &(struct timeval){ 0 });
}

static void end_session(struct session *session)
{
	conditions_conclude(session->conditions, start_conclusion);
}

static void end_run(struct session *session)
{
	unsigned needed = runs_advance(session->runs);

	if (runs_current(session->runs) < needed) {
		sightings_restart(&session->sightings);
		session->run_launch_count = 0;
	}
	session_tell_client(session, (Acu__SessionMessage)MESSAGE_WITH(ACU__SESSION_MESSAGE, RUNS,
								       runs, needed));
}

void ending_go_on_if_alone(struct ending *ending)
{
	step_fn *then = ending->once_alone;

	if (!then || g_hash_table_size(ending->session->peers))
		return;
	ending->once_alone = NULL;
	evtimer_del(ending->grace);
	then(ending->session);
}

static void on_grace_over(int fd, short events, void *data)
{
	struct ending *ending = data;
	(void)fd, (void)events;

	g_hash_table_remove_all(ending->session->peers);
	ending_go_on_if_alone(ending);
}

static void wait_until_alone(struct ending *ending, step_fn *then)
{
	ending->once_alone = then;
	evtimer_add(ending->grace, &(struct timeval){ .tv_sec = FINISH_GRACE_SECONDS });
	ending_go_on_if_alone(ending);
}

void ending_end_run(struct ending *ending)
{
	wait_until_alone(ending, end_run);
}

void ending_end_session(struct ending *ending)
{
	wait_until_alone(ending, end_session);
}

static void on_farewell(int fd, short events, void *data)
{
	struct ending *ending = data;
	struct session *session = ending->session;
	bool is_done = record_the_rest(ending);
	(void)fd, (void)events;

	if (is_done && ending->dismissal) {
		session_refuse(session, ending->dismissal);
		g_clear_error(&ending->dismissal);
	}
	if (is_done && !channel_unsent_bytes(session->client))
		event_base_loopbreak(session->loop);
	else
		evtimer_add(ending->farewell,
			    &(struct timeval){ .tv_usec = is_done ? FAREWELL_POLL_US : 0 });
}

bool ending_note_dismissal(struct ending *ending, const char *why)
{
	if (ending->dismissal)
		return false;
	failure_set(&ending->dismissal, "The session was ended: %s.", why);
	if (ending->session->request)
		recorder_note(ending->session->recorder, true, "%s", ending->dismissal->message);
	return true;
}

void ending_start_farewell(struct ending *ending)
{
	struct session *session = ending->session;

	channel_set_reading(session->client, false);
	channel_set_reading(session->monitor, false);
	evtimer_del(ending->grace);
	g_hash_table_remove_all(session->peers);
	evtimer_add(ending->farewell, &(struct timeval){ 0 });
	event_base_loopexit(session->loop, &(struct timeval){ .tv_sec = FAREWELL_SECONDS });
}

struct ending *ending_create(struct session *session)
{
	struct ending *ending = g_new0(struct ending, 1);

	ending->session = session;
	ending->grace = evtimer_new(session->loop, on_grace_over, ending);
	ending->conclusion = evtimer_new(session->loop, conclude, ending);
	ending->farewell = evtimer_new(session->loop, on_farewell, ending);
	return ending;
}

void ending_destroy(struct ending *ending)
{
	event_free(ending->grace);
	event_free(ending->conclusion);
	event_free(ending->farewell);
	g_clear_error(&ending->dismissal);
	g_free(ending);
}
