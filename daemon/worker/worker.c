#include "daemon/worker/worker.h"

#include <errno.h>

#include "daemon/passes/runs.h"
#include "daemon/telemetry/telemetry.h"
#include "daemon/worker/catalogue.h"
#include "daemon/worker/conditions.h"
#include "daemon/worker/confinement.h"
#include "daemon/worker/counting.h"
#include "daemon/worker/doctor.h"
#include "daemon/worker/entrance.h"
#include "daemon/worker/forecast.h"
#include "daemon/worker/peer.h"
#include "daemon/worker/permission.h"
#include "proto/message.h"
#include "proto/replay_mode.h"
#include "proto/support/failure.h"

/* How long agents may stay connected after the client says that the target has ended. */
#define FINISH_GRACE_SECONDS 2
/* For what was measured to reach the client, once the monitor has ended the session or died. */
#define FAREWELL_SECONDS 3
#define FAREWELL_POLL_US 5000

struct worker {
	/* First, so that session.on_peer_gone can find the rest. */
	struct session session;
	struct entrance entrance;
	struct event *grace;
	/* What follows when the last agent has left. */
	void (*once_alone)(struct worker *worker);
	struct event *conclusion;
	struct event *farewell;
	/* Why the monitor has ended the session, until the client is told. */
	GError *dismissal;
	/* Set if the client is the agent of a monitored process. */
	struct counting *counting;
	bool has_recorded_all;
	bool has_asked_status;
};

static int tell_monitor(struct session *session, Acu__ServiceRequest request)
{
	Acu__MonitorRequest message =
		MESSAGE_WITH(ACU__MONITOR_REQUEST, SERVICE, service, &request);

	return channel_send(session->monitor, &message.base);
}

/* Only once, as anyone may ask and the monitor works long for the answer. */
static int on_status(struct worker *worker)
{
	Acu__StatusQuery status = ACU__STATUS_QUERY__INIT;

	if (worker->has_asked_status)
		return -EPROTO;
	worker->has_asked_status = true;
	return tell_monitor(
		&worker->session,
		(Acu__ServiceRequest)MESSAGE_WITH(ACU__SERVICE_REQUEST, STATUS, status, &status));
}

static int on_query(struct session *session, const Acu__CatalogueQuery *query)
{
	g_autoptr(GError) error = NULL;
	Acu__Catalogue *catalogue = catalogue_answer(query, &error);

	if (!catalogue)
		return session_refuse(session, error);

	int result = session_tell_client(
		session, (Acu__SessionMessage)MESSAGE_WITH(ACU__SESSION_MESSAGE, CATALOGUE,
							   catalogue, catalogue));
	message_free(catalogue);
	return result;
}

static int on_dry_run(struct session *session, const Acu__DryRun *question)
{
	g_autoptr(GError) error = NULL;

	if (!question->request || !question->request->settings)
		return -EPROTO;

	Acu__Forecast *forecast = forecast_make(question, &error);
	if (!forecast)
		return session_refuse(session, error);

	int result = session_tell_client(
		session, (Acu__SessionMessage)MESSAGE_WITH(ACU__SESSION_MESSAGE, FORECAST, forecast,
							   forecast));
	message_free(forecast);
	return result;
}

static int on_request(struct worker *worker, const Acu__SessionRequest *request)
{
	struct session *session = &worker->session;
	g_autoptr(GError) error = NULL;

	if (session->request || !request->settings || !request->settings->filter)
		return -EPROTO;
	session->request = message_copy(&request->base);
	if (replay_mode_reruns(request->settings->replay_mode))
		session->runs =
			runs_create(session->request->settings, session->recorder, session->spill);
	tell_monitor(session, (Acu__ServiceRequest)MESSAGE_WITH(ACU__SERVICE_REQUEST, BEGIN, begin,
								request->command));
	if (platform_probe(&session->platform, &error) &&
	    sightings_init(&session->sightings, session->request->settings->filter, &error) &&
	    entrance_open(&worker->entrance, &error))
		return entrance_grant(&worker->entrance);
	return session_refuse(session, error);
}

static int on_counting(struct worker *worker, const Acu__CountingRequest *request)
{
	g_autoptr(GError) error = NULL;

	if (worker->session.request)
		return -EPROTO;
	worker->counting = counting_create(&worker->session, request, &error);
	return worker->counting ? counting_start(worker->counting)
				: session_refuse(&worker->session, error);
}

/* Records some of what was held back. Returns whether that was all. */
static bool record_the_rest(struct worker *worker)
{
	struct session *session = &worker->session;

	if (!worker->has_recorded_all && !(session->runs && runs_record_some(session->runs))) {
		telemetry_conclude(session->telemetry);
		recorder_summarise(session->recorder);
		worker->has_recorded_all = true;
	}
	return worker->has_recorded_all;
}

static void conclude(int fd, short events, void *data)
{
	struct worker *worker = data;
	struct session *session = &worker->session;
	(void)fd, (void)events;

	if (!record_the_rest(worker)) {
		evtimer_add(worker->conclusion, &(struct timeval){ 0 });
		return;
	}

	Acu__Tally *tally = sightings_tally(&session->sightings);
	session_tell_client(session, (Acu__SessionMessage)MESSAGE_WITH(ACU__SESSION_MESSAGE,
								       FINISHED, finished, tally));
	message_free(tally);
}

static void start_conclusion(struct session *session, size_t token)
{
	(void)token;
	evtimer_add(((struct worker *)session)->conclusion, &(struct timeval){ 0 });
}

static void finish_session(struct worker *worker)
{
	conditions_conclude(worker->session.conditions, start_conclusion);
}

static void end_run(struct worker *worker)
{
	struct session *session = &worker->session;
	unsigned needed = runs_advance(session->runs);

	if (runs_current(session->runs) < needed) {
		sightings_restart(&session->sightings);
		session->run_launch_count = 0;
	}
	session_tell_client(session, (Acu__SessionMessage)MESSAGE_WITH(ACU__SESSION_MESSAGE, RUNS,
								       runs, needed));
}

static void go_on_if_alone(struct session *session)
{
	struct worker *worker = (struct worker *)session;

	if (g_hash_table_size(session->peers))
		return;
	session->on_peer_gone = NULL;
	evtimer_del(worker->grace);
	worker->once_alone(worker);
}

static void on_grace_over(int fd, short events, void *data)
{
	struct session *session = data;
	(void)fd, (void)events;

	g_hash_table_remove_all(session->peers);
	go_on_if_alone(session);
}

static int wait_until_alone(struct worker *worker, void (*then)(struct worker *worker))
{
	worker->once_alone = then;
	worker->session.on_peer_gone = go_on_if_alone;
	evtimer_add(worker->grace, &(struct timeval){ .tv_sec = FINISH_GRACE_SECONDS });
	go_on_if_alone(&worker->session);
	return 0;
}

static int on_client_message(void *owner, void *data)
{
	struct worker *worker = owner;
	struct session *session = &worker->session;
	const Acu__ClientMessage *message = data;
	g_autoptr(GError) error = NULL;
	struct peer *peer;

	if (!permission_check(session->rights, message, &error))
		return session_refuse(session, error);

	switch (message->kind_case) {
	case ACU__CLIENT_MESSAGE__KIND_STATUS:
		return on_status(worker);
	case ACU__CLIENT_MESSAGE__KIND_REQUEST:
		return on_request(worker, message->request);
	case ACU__CLIENT_MESSAGE__KIND_QUERY:
		return on_query(session, message->query);
	case ACU__CLIENT_MESSAGE__KIND_DRY_RUN:
		return on_dry_run(session, message->dry_run);
	case ACU__CLIENT_MESSAGE__KIND_CLOCK_RESET:
		return conditions_on_reset(session->conditions, message->clock_reset);
	case ACU__CLIENT_MESSAGE__KIND_DOCTOR:
		return doctor_on_query(session, message->doctor);
	case ACU__CLIENT_MESSAGE__KIND_COUNTING:
		return on_counting(worker, message->counting);
	case ACU__CLIENT_MESSAGE__KIND_STORED:
		peer = g_hash_table_lookup(session->peers, GSIZE_TO_POINTER(message->stored));
		if (peer)
			peer_on_stored(peer);
		return 0;
	case ACU__CLIENT_MESSAGE__KIND_FINISH:
		return wait_until_alone(worker, finish_session);
	case ACU__CLIENT_MESSAGE__KIND_END_RUN:
		return session->runs && worker->entrance.listener
			       ? wait_until_alone(worker, end_run)
			       : -EPROTO;
	default:
		return -EPROTO;
	}
}

static int on_lease_event(const struct session *session, const Acu__LeaseEvent *event)
{
	struct peer *peer = g_hash_table_lookup(session->peers, GSIZE_TO_POINTER(event->ticket));

	if (event->state == ACU__LEASE_EVENT__STATE__EXPIRED)
		recorder_note(
			session->recorder, false,
			"A process kept others waiting for longer than acud's lease-seconds and "
			"lost its lease. Their work may have disturbed its launches.");
	if (peer)
		peer_on_lease_event(peer, event->state);
	return 0;
}

static int on_rights(struct session *session, const Acu__Rights *rights)
{
	message_free(session->rights);
	session->rights = message_copy(&rights->base);
	channel_set_reading(session->client, true);
	return 0;
}

static void on_farewell(int fd, short events, void *data)
{
	struct worker *worker = data;
	struct session *session = &worker->session;
	bool is_done = record_the_rest(worker);
	(void)fd, (void)events;

	if (is_done && worker->dismissal) {
		session_refuse(session, worker->dismissal);
		g_clear_error(&worker->dismissal);
	}
	if (is_done && !channel_unsent_bytes(session->client))
		event_base_loopbreak(session->loop);
	else
		evtimer_add(worker->farewell,
			    &(struct timeval){ .tv_usec = is_done ? FAREWELL_POLL_US : 0 });
}

static void start_farewell(struct worker *worker)
{
	struct session *session = &worker->session;

	/* An agent is owed no records. */
	if (worker->counting) {
		event_base_loopbreak(session->loop);
		return;
	}
	channel_set_reading(session->client, false);
	channel_set_reading(session->monitor, false);
	entrance_close(&worker->entrance);
	evtimer_del(worker->grace);
	g_hash_table_remove_all(session->peers);
	evtimer_add(worker->farewell, &(struct timeval){ 0 });
	event_base_loopexit(session->loop, &(struct timeval){ .tv_sec = FAREWELL_SECONDS });
}

static int on_service_answer(struct worker *worker, const Acu__ServiceAnswer *answer)
{
	struct session *session = &worker->session;

	if (answer->kind_case == ACU__SERVICE_ANSWER__KIND_STATUS)
		return session_tell_client(
			session, (Acu__SessionMessage)MESSAGE_WITH(ACU__SESSION_MESSAGE, STATUS,
								   status, answer->status));
	if (answer->kind_case != ACU__SERVICE_ANSWER__KIND_DISMISSAL || worker->dismissal)
		return -EPROTO;
	failure_set(&worker->dismissal, "The session was ended: %s.", answer->dismissal);
	if (session->request)
		recorder_note(session->recorder, true, "%s", worker->dismissal->message);
	start_farewell(worker);
	return 0;
}

static int on_monitor_message(void *owner, void *data)
{
	struct worker *worker = owner;
	struct session *session = &worker->session;
	const Acu__MonitorMessage *message = data;

	switch (message->kind_case) {
	case ACU__MONITOR_MESSAGE__KIND_RIGHTS:
		return on_rights(session, message->rights);
	case ACU__MONITOR_MESSAGE__KIND_SERVICE:
		return on_service_answer(worker, message->service);
	case ACU__MONITOR_MESSAGE__KIND_LEASE:
		return on_lease_event(session, message->lease);
	case ACU__MONITOR_MESSAGE__KIND_CLOCKS:
		return conditions_on_clocks(session->conditions, message->clocks);
	case ACU__MONITOR_MESSAGE__KIND_WATCH:
		return conditions_on_watch(session->conditions, message->watch);
	case ACU__MONITOR_MESSAGE__KIND_SAMPLING:
		return peer_on_samples(session, message->sampling);
	case ACU__MONITOR_MESSAGE__KIND_COUNTED:
		return worker->counting ? counting_on_counted(worker->counting) : -EPROTO;
	default:
		return -EPROTO;
	}
}

static void on_monitor_end(void *worker, int error)
{
	(void)error;
	start_farewell(worker);
}

static void on_client_end(void *owner, int error)
{
	(void)error;
	event_base_loopbreak(((struct worker *)owner)->session.loop);
}

void worker_destroy(struct worker *worker)
{
	struct session *session = &worker->session;

	entrance_finish(&worker->entrance);
	g_hash_table_unref(session->peers);
	g_clear_pointer(&session->runs, runs_destroy);
	counting_destroy(worker->counting);
	spill_destroy(session->spill);
	g_ptr_array_unref(session->devices);
	sightings_finish(&session->sightings);
	g_free(session->counts_path);
	telemetry_destroy(session->telemetry);
	recorder_destroy(session->recorder);
	platform_finish(&session->platform);
	conditions_destroy(session->conditions);
	message_free(session->rights);
	message_free(session->request);
	channel_destroy(session->client);
	channel_destroy(session->monitor);
	event_free(worker->grace);
	event_free(worker->conclusion);
	event_free(worker->farewell);
	g_clear_error(&worker->dismissal);
	g_free(worker);
}

struct worker *worker_create(struct event_base *loop, const char *folder,
			     struct worker_sockets sockets)
{
	static const struct channel_handlers client_handlers = { &acu__client_message__descriptor,
								 on_client_message, on_client_end };
	static const struct channel_handlers monitor_handlers = { &acu__monitor_message__descriptor,
								  on_monitor_message,
								  on_monitor_end };
	struct worker *worker = g_new0(struct worker, 1);
	struct session *session = &worker->session;

	entrance_init(&worker->entrance, session, folder, sockets.session);
	session->counts_path = session_folder_counts(folder);
	session->loop = loop;
	session->client = channel_create(loop, sockets.client, &client_handlers, worker);
	channel_set_reading(session->client, false);
	session->monitor = channel_create(loop, sockets.monitor, &monitor_handlers, worker);
	session->recorder = recorder_create(session->client);
	session->spill = spill_create(SPILL_MAX_BYTES);
	session->devices = g_ptr_array_new_with_free_func((GDestroyNotify)device_destroy);
	session->peers = g_hash_table_new_full(NULL, NULL, NULL, peer_destroy);
	platform_init(&session->platform);
	session->rights = message_copy(&((Acu__Rights)ACU__RIGHTS__INIT).base);
	session->conditions = conditions_create(session);
	session->telemetry = telemetry_create(loop, session->client, session->recorder);
	worker->grace = evtimer_new(loop, on_grace_over, session);
	worker->conclusion = evtimer_new(loop, conclude, worker);
	worker->farewell = evtimer_new(loop, on_farewell, worker);
	return worker;
}

int worker_run(const char *folder, bool becomes_caller)
{
	const struct worker_sockets sockets = { WORKER_CLIENT_FD,
						WORKER_MONITOR_FD,
						{ WORKER_AGENTS_FD, WORKER_COUNTS_FD } };

	if (!confinement_enter(becomes_caller))
		return EXIT_FAILURE;

	struct event_base *loop = event_base_new();
	struct worker *worker = worker_create(loop, folder, sockets);
	if (becomes_caller)
		telemetry_distrust_agents(worker->session.telemetry);
	event_base_dispatch(loop);

	/* An embedded monitor may be the one that died, and then nobody else sweeps up. */
	if (!becomes_caller)
		session_folder_remove(folder);
	worker_destroy(worker);
	event_base_free(loop);
	return EXIT_SUCCESS;
}
