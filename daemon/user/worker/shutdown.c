#include "daemon/user/worker/shutdown.h"

#include "daemon/user/passes/runs.h"
#include "daemon/user/worker/conditions.h"
#include "daemon/user/worker/live.h"
#include "daemon/user/worker/telemetry.h"
#include "proto/support/failure.h"

/* How long agents may stay connected after the client says that the target has ended. */
#define FINISH_GRACE_SECONDS 2
/* For what was measured to reach the client, once the supervisor has ended the session or died. */
#define FLUSH_SECONDS 3
#define FLUSH_POLL_US 5000

typedef void step_fn(struct session *session);

struct shutdown {
	struct session *session;
	struct event *grace;
	/* What follows when the last agent has left, or NULL. */
	step_fn *once_alone;
	struct event *conclusion;
	struct event *flush;
	/* Why the supervisor has ended the session, until the client is told. */
	GError *dismissal;
	bool has_recorded_all;
};

/* Records some of what was held back. Returns whether that was all. */
static bool record_the_rest(struct shutdown *shutdown)
{
	struct session *session = shutdown->session;

	if (!shutdown->has_recorded_all && !(session->runs && runs_record_some(session->runs))) {
		if (session->live)
			live_conclude(session->live);
		telemetry_conclude(session->telemetry);
		recorder_summarise(session->recorder);
		shutdown->has_recorded_all = true;
	}
	return shutdown->has_recorded_all;
}

static void conclude(int fd, short events, void *data)
{
	struct shutdown *shutdown = data;
	struct session *session = shutdown->session;
	(void)fd, (void)events;

	if (session->live && !live_stop(session->live)) {
		evtimer_add(shutdown->conclusion, &(struct timeval){ .tv_usec = FLUSH_POLL_US });
		return;
	}
	if (!record_the_rest(shutdown)) {
		evtimer_add(shutdown->conclusion, &(struct timeval){ 0 });
		return;
	}

	Acu__FilterStats *stats = filter_stats_to_message(&session->filter_stats);
	TELL_CLIENT(session, FINISHED, finished, stats);
	message_free(stats);
}

static void start_conclusion(struct session *session, size_t token)
{
	(void)token;
	evtimer_add(session->shutdown->conclusion, &(struct timeval){ 0 });
}

static void end_session(struct session *session)
{
	conditions_conclude(session->conditions, start_conclusion);
}

static void end_run(struct session *session)
{
	unsigned needed = runs_advance(session->runs);

	if (runs_current(session->runs) < needed) {
		filter_stats_restart(&session->filter_stats);
		session->run_launch_count = 0;
	}
	TELL_CLIENT(session, RUNS, runs, needed);
}

void shutdown_go_on_if_alone(struct shutdown *shutdown)
{
	step_fn *then = shutdown->once_alone;

	if (!then || g_hash_table_size(shutdown->session->peers))
		return;
	shutdown->once_alone = NULL;
	evtimer_del(shutdown->grace);
	then(shutdown->session);
}

static void on_grace_over(int fd, short events, void *data)
{
	struct shutdown *shutdown = data;
	(void)fd, (void)events;

	g_hash_table_remove_all(shutdown->session->peers);
	shutdown_go_on_if_alone(shutdown);
}

void shutdown_end_run(struct shutdown *shutdown, bool is_last)
{
	shutdown->once_alone = is_last ? end_session : end_run;
	evtimer_add(shutdown->grace, &(struct timeval){ .tv_sec = FINISH_GRACE_SECONDS });
	shutdown_go_on_if_alone(shutdown);
}

static void on_flush(int fd, short events, void *data)
{
	struct shutdown *shutdown = data;
	struct session *session = shutdown->session;
	bool is_done = record_the_rest(shutdown);
	(void)fd, (void)events;

	if (is_done && shutdown->dismissal) {
		TELL_CLIENT(session, REFUSAL, refusal, shutdown->dismissal->message);
		g_clear_error(&shutdown->dismissal);
	}
	if (is_done && !channel_unsent_bytes(session->client))
		event_base_loopbreak(session->loop);
	else
		evtimer_add(shutdown->flush,
			    &(struct timeval){ .tv_usec = is_done ? FLUSH_POLL_US : 0 });
}

bool shutdown_note_dismissal(struct shutdown *shutdown, const char *why)
{
	if (shutdown->dismissal)
		return false;
	failure_set(&shutdown->dismissal, "The session was ended: %s.", why);
	if (shutdown->session->request)
		recorder_note(shutdown->session->recorder, true, "%s",
			      shutdown->dismissal->message);
	return true;
}

void shutdown_start_flush(struct shutdown *shutdown)
{
	struct session *session = shutdown->session;

	channel_set_reading(session->client, false);
	channel_set_reading(session->supervisor, false);
	evtimer_del(shutdown->grace);
	g_hash_table_remove_all(session->peers);
	evtimer_add(shutdown->flush, &(struct timeval){ 0 });
	event_base_loopexit(session->loop, &(struct timeval){ .tv_sec = FLUSH_SECONDS });
}

struct shutdown *shutdown_create(struct session *session)
{
	struct shutdown *shutdown = g_new0(struct shutdown, 1);

	shutdown->session = session;
	shutdown->grace = evtimer_new(session->loop, on_grace_over, shutdown);
	shutdown->conclusion = evtimer_new(session->loop, conclude, shutdown);
	shutdown->flush = evtimer_new(session->loop, on_flush, shutdown);
	return shutdown;
}

void shutdown_destroy(struct shutdown *shutdown)
{
	event_free(shutdown->grace);
	event_free(shutdown->conclusion);
	event_free(shutdown->flush);
	g_clear_error(&shutdown->dismissal);
	g_free(shutdown);
}
