#include "daemon/user/worker/worker.h"

#include <errno.h>
#include <fcntl.h>

#include "daemon/user/passes/runs.h"
#include "daemon/user/queries/queries.h"
#include "daemon/user/worker/agent_listener.h"
#include "daemon/user/worker/conditions.h"
#include "daemon/user/worker/confinement.h"
#include "daemon/user/worker/dispatch_counts.h"
#include "daemon/user/worker/live.h"
#include "daemon/user/worker/peer.h"
#include "daemon/user/worker/peer_devices.h"
#include "daemon/user/worker/shutdown.h"
#include "daemon/user/worker/suspension.h"
#include "daemon/user/worker/telemetry.h"
#include "proto/protocol.h"
#include "proto/replay_mode.h"
#include "proto/support/failure.h"
#include "proto/support/prefixes.h"

/* Less than a client's patience. */
#define REMINDER_SECONDS 30

struct worker {
	struct session session;
	struct agent_listener agent_listener;
	/* From the client. */
	struct passed_fds passed;
	/* The client's file for what it has not read when the worker ends, or -1. */
	int unsent_file;
	struct suspension suspension;
	bool has_asked_status;
	/* What the client has asked for, until the supervisor lets the work begin. */
	Acu__ClientMessage *unadmitted;
	bool is_admitted;
	/* While it is queued: the memory that is short. */
	const char *shortage;
	struct event *reminder;
};

static uint32_t protocol_of(const Acu__ClientMessage *message)
{
	switch (message->kind_case) {
	case ACU__CLIENT_MESSAGE__KIND_STATUS:
		return message->status->protocol;
	case ACU__CLIENT_MESSAGE__KIND_DOCTOR:
		return message->doctor->protocol;
	case ACU__CLIENT_MESSAGE__KIND_REQUEST:
		return message->request->protocol;
	case ACU__CLIENT_MESSAGE__KIND_QUERY:
		return message->query->protocol;
	case ACU__CLIENT_MESSAGE__KIND_DRY_RUN:
		return message->dry_run->request ? message->dry_run->request->protocol
						 : PROTOCOL_VERSION;
	case ACU__CLIENT_MESSAGE__KIND_CLOCK_RESET:
		return message->clock_reset->protocol;
	case ACU__CLIENT_MESSAGE__KIND_COUNTING:
		return message->counting->protocol;
	default:
		return PROTOCOL_VERSION;
	}
}

/* Anyone who speaks our protocol may ask how things stand. All else takes the right to profile. */
static bool permission_check(const Acu__Rights *rights, const Acu__ClientMessage *message,
			     GError **error)
{
	if (message->kind_case == ACU__CLIENT_MESSAGE__KIND__NOT_SET)
		return fail(error,
			    "acud speaks protocol %d, which lacks this request; install acu and "
			    "acud together.",
			    PROTOCOL_VERSION);
	if (!PROTOCOL_IS_SERVED(protocol_of(message)))
		return fail(error,
			    "acu speaks protocol %u and acud speaks %d; install them together.",
			    protocol_of(message), PROTOCOL_VERSION);
	return !*rights->why_no_session || message->kind_case == ACU__CLIENT_MESSAGE__KIND_STATUS ||
	       message->kind_case == ACU__CLIENT_MESSAGE__KIND_DOCTOR ||
	       fail(error, "%s.", rights->why_no_session);
}

/* Only once, as anyone may ask and the supervisor works long for the answer. */
static int on_status(struct worker *worker, const Acu__StatusQuery *query)
{
	Acu__StatusQuery status = ACU__STATUS_QUERY__INIT;

	status.end_session = query->end_session;
	if (worker->has_asked_status)
		return -EPROTO;
	worker->has_asked_status = true;
	return ASK_SERVICE(&worker->session, STATUS, status, &status);
}

static int on_query(struct session *session, const Acu__CatalogueQuery *query)
{
	g_autoptr(GError) error = NULL;
	auto_message Acu__Catalogue *catalogue = catalogue_answer(query, &error);

	return catalogue ? TELL_CLIENT(session, CATALOGUE, catalogue, catalogue)
			 : TELL_CLIENT(session, REFUSAL, refusal, error->message);
}

static int on_doctor(struct session *session)
{
	auto_message Acu__Diagnosis *diagnosis = diagnosis_make(session->rights);

	return TELL_CLIENT(session, DIAGNOSIS, diagnosis, diagnosis);
}

static int on_dry_run(struct session *session, const Acu__DryRun *question)
{
	g_autoptr(GError) error = NULL;

	if (!question->request || !question->request->settings)
		return -EPROTO;

	auto_message Acu__DryRunAnswer *dry_run = dry_run_make(question, &error);
	return dry_run ? TELL_CLIENT(session, DRY_RUN, dry_run, dry_run)
		       : TELL_CLIENT(session, REFUSAL, refusal, error->message);
}

static int on_request(struct worker *worker, const Acu__SessionRequest *request)
{
	struct session *session = &worker->session;
	g_autoptr(GError) error = NULL;

	if (session->request || !request->settings || !request->settings->filter)
		return -EPROTO;
	session->request = message_copy(&request->base);
	if (worker->passed.count == 1)
		worker->unsent_file = worker->passed.fds[--worker->passed.count];
	suspension_start_watch(&worker->suspension);
	if (request->settings->last_launches)
		recorder_keep_last(session->recorder, request->settings->last_launches);
	if (request->settings->live_interval_ns) {
		session->live = live_create(session);
		recorder_keep_quiet(session->recorder);
	}
	if (replay_mode_reruns(request->settings->replay_mode))
		session->runs =
			runs_create(session->request->settings, session->recorder, session->spill);
	if (platform_probe(&session->platform, &error) &&
	    filter_stats_init(&session->filter_stats, session->request->settings->filter, &error) &&
	    agent_listener_open(&worker->agent_listener, peer_accept, &error))
		return agent_listener_grant(&worker->agent_listener);
	return TELL_CLIENT(session, REFUSAL, refusal, error->message);
}

/* The folder is a path for the agents, and the worker never opens it. */
static int on_session_folder(struct worker *worker, const char *folder)
{
	struct agent_listener *listener = &worker->agent_listener;
	const struct session_sockets sockets = { worker->passed.fds[0], worker->passed.fds[1] };
	g_autoptr(GError) error = NULL;

	if (!listener->agents || worker->passed.count != 2)
		return -EPROTO;
	worker->passed.count = 0;
	agent_listener_finish(listener);
	agent_listener_init(listener, &worker->session, folder, sockets);
	if (agent_listener_open(listener, peer_accept, &error))
		return agent_listener_grant(listener);
	return TELL_CLIENT(&worker->session, REFUSAL, refusal, error->message);
}

static int on_dispatch_counts(struct worker *worker, const Acu__CountingRequest *request)
{
	struct session *session = &worker->session;
	g_autoptr(GError) error = NULL;
	Acu__SessionGrant grant = ACU__SESSION_GRANT__INIT;

	if (session->request)
		return -EPROTO;
	session->dispatch_counts = dispatch_counts_create(session, &error);
	if (!session->dispatch_counts ||
	    !agent_listener_open(&worker->agent_listener, dispatch_counts_accept, &error))
		return TELL_CLIENT(session, REFUSAL, refusal, error->message);
	grant.agent_socket = worker->agent_listener.socket_path;

	/* Not the folder's, from which ".." would lead out of a container. */
	int file = open(grant.agent_socket, O_PATH | O_CLOEXEC);
	channel_attach(session->client, (struct passed_fds){ { file }, file >= 0 });
	if (request->protocol == PROTOCOL_OLDEST)
		dispatch_counts_take_client(session->dispatch_counts);
	return TELL_CLIENT(session, GRANT, grant, &grant);
}

static bool needs_admission(const Acu__ClientMessage *message)
{
	return message->kind_case == ACU__CLIENT_MESSAGE__KIND_REQUEST ||
	       message->kind_case == ACU__CLIENT_MESSAGE__KIND_COUNTING ||
	       message->kind_case == ACU__CLIENT_MESSAGE__KIND_QUERY ||
	       message->kind_case == ACU__CLIENT_MESSAGE__KIND_DRY_RUN;
}

static int ask_for_admission(struct worker *worker, const Acu__ClientMessage *message)
{
	struct session *session = &worker->session;
	Acu__Admission admission = ACU__ADMISSION__INIT;
	g_autofree char *command = NULL;
	Acu__Job *job = NULL;

	admission.is_monitored = message->kind_case == ACU__CLIENT_MESSAGE__KIND_COUNTING;
	admission.needs_counters = !admission.is_monitored;
	if (admission.is_monitored) {
		if (*session->rights->why_no_monitoring) {
			g_autofree char *why =
				g_strconcat(session->rights->why_no_monitoring, ".", NULL);

			return TELL_CLIENT(session, REFUSAL, refusal, why);
		}
		command = g_strdup_printf("(monitored) %.*s", STATUS_COMMAND_MAX_BYTES,
					  message->counting->program);
		job = message->counting->job;
	} else if (message->kind_case == ACU__CLIENT_MESSAGE__KIND_REQUEST) {
		const Acu__Settings *settings = message->request->settings;

		command = g_strdup(message->request->command);
		job = message->request->job;
		admission.is_rank = message->request->is_rank;
		admission.serves_host = message->request->serves_host;
		admission.needs_counters =
			settings && !settings->needs_no_counters &&
			(!settings->trace_kinds || settings->live_interval_ns) &&
			settings->counter_access != ACU__SETTINGS__COUNTER_ACCESS__ACCESS_NONE;
	}
	worker->unadmitted = message_copy(&message->base);
	if (job)
		ASK_SERVICE(session, JOB, job, job);
	if (command)
		ASK_SERVICE(session, BEGIN, begin, command);
	return ASK_SERVICE(session, ADMISSION, admission, &admission);
}

static void remind_of_queue(int fd, short events, void *data)
{
	struct worker *worker = data;
	(void)fd, (void)events;

	recorder_progress(
		worker->session.recorder,
		"Waiting for other sessions to end, as they take up %s (see acu --status)",
		worker->shortage);
	evtimer_add(worker->reminder, &(struct timeval){ .tv_sec = REMINDER_SECONDS });
}

static int on_client_message(void *owner, void *data)
{
	struct worker *worker = owner;
	struct session *session = &worker->session;
	const Acu__ClientMessage *message = data;
	g_autoptr(GError) error = NULL;

	if (session->dispatch_counts || worker->unadmitted)
		return -EPROTO;
	if (!permission_check(session->rights, message, &error))
		return TELL_CLIENT(session, REFUSAL, refusal, error->message);
	if (!worker->is_admitted && needs_admission(message))
		return ask_for_admission(worker, message);
	if (message->n_prefixes && confinement_admits_paths(session))
		prefixes_add(message->prefixes, message->n_prefixes);

	switch (message->kind_case) {
	case ACU__CLIENT_MESSAGE__KIND_STATUS:
		return on_status(worker, message->status);
	case ACU__CLIENT_MESSAGE__KIND_REQUEST:
		return on_request(worker, message->request);
	case ACU__CLIENT_MESSAGE__KIND_QUERY:
		return on_query(session, message->query);
	case ACU__CLIENT_MESSAGE__KIND_DRY_RUN:
		return on_dry_run(session, message->dry_run);
	case ACU__CLIENT_MESSAGE__KIND_CLOCK_RESET:
		return conditions_on_reset(session->conditions, message->clock_reset);
	case ACU__CLIENT_MESSAGE__KIND_DOCTOR:
		return on_doctor(session);
	case ACU__CLIENT_MESSAGE__KIND_COUNTING:
		return on_dispatch_counts(worker, message->counting);
	case ACU__CLIENT_MESSAGE__KIND_STORED:
		peer_on_stored(session, message->stored);
		return 0;
	case ACU__CLIENT_MESSAGE__KIND_SESSION_FOLDER:
		return on_session_folder(worker, message->session_folder);
	case ACU__CLIENT_MESSAGE__KIND_SUSPEND:
		suspension_set(&worker->suspension, message->suspend);
		return 0;
	case ACU__CLIENT_MESSAGE__KIND_FINISH:
		shutdown_end_run(session->shutdown, true);
		return 0;
	case ACU__CLIENT_MESSAGE__KIND_END_RUN:
		if (!session->runs || !worker->agent_listener.agents)
			return -EPROTO;
		shutdown_end_run(session->shutdown, false);
		return 0;
	default:
		return -EPROTO;
	}
}

static void start_flush(struct worker *worker)
{
	struct session *session = &worker->session;

	/* An agent is owed no records. */
	if (session->dispatch_counts) {
		event_base_loopbreak(session->loop);
		return;
	}
	agent_listener_close(&worker->agent_listener);
	shutdown_start_flush(session->shutdown);
}

static void on_admitted(struct worker *worker)
{
	auto_message Acu__ClientMessage *message = g_steal_pointer(&worker->unadmitted);

	worker->is_admitted = true;
	evtimer_del(worker->reminder);
	if (!message || on_client_message(worker, message))
		event_base_loopbreak(worker->session.loop);
}

static int on_service_answer(struct worker *worker, const Acu__ServiceAnswer *answer)
{
	struct session *session = &worker->session;

	switch (answer->kind_case) {
	case ACU__SERVICE_ANSWER__KIND_DEVICES:
		return confinement_on_devices(session, answer->devices);
	case ACU__SERVICE_ANSWER__KIND_STATUS:
		for (size_t i = 0; i < answer->status->n_sessions; i++)
			answer->status->sessions[i]->pid = session_pid_of_stranger(
				session, (pid_t)answer->status->sessions[i]->pid);
		return TELL_CLIENT(session, STATUS, status, answer->status);
	case ACU__SERVICE_ANSWER__KIND_REFUSAL:
		return TELL_CLIENT(session, REFUSAL, refusal, answer->refusal);
	case ACU__SERVICE_ANSWER__KIND_QUEUED:
		worker->shortage = g_intern_string(answer->queued);
		remind_of_queue(-1, 0, worker);
		return 0;
	case ACU__SERVICE_ANSWER__KIND_ADMITTED:
		on_admitted(worker);
		return 0;
	case ACU__SERVICE_ANSWER__KIND_HANDOVER:
		if (session->dispatch_counts)
			dispatch_counts_leave(session->dispatch_counts);
		return 0;
	case ACU__SERVICE_ANSWER__KIND_DISMISSAL:
		if (!shutdown_note_dismissal(session->shutdown, answer->dismissal))
			return -EPROTO;
		start_flush(worker);
		return 0;
	default:
		return -EPROTO;
	}
}

static int on_supervisor_message(void *owner, void *data)
{
	struct worker *worker = owner;
	struct session *session = &worker->session;
	const Acu__SupervisorMessage *message = data;

	switch (message->kind_case) {
	case ACU__SUPERVISOR_MESSAGE__KIND_RIGHTS:
		message_free(session->rights);
		session->rights = message_copy(&message->rights->base);
		channel_set_reading(session->client, true);
		return 0;
	case ACU__SUPERVISOR_MESSAGE__KIND_SERVICE:
		return on_service_answer(worker, message->service);
	case ACU__SUPERVISOR_MESSAGE__KIND_LEASE:
		if (!live_on_lease_event(session->live, message->lease))
			peer_on_lease_event(session, message->lease);
		return 0;
	case ACU__SUPERVISOR_MESSAGE__KIND_CLOCKS:
		return conditions_on_clocks(session->conditions, message->clocks);
	case ACU__SUPERVISOR_MESSAGE__KIND_WATCH:
		return conditions_on_watch(session->conditions, message->watch);
	case ACU__SUPERVISOR_MESSAGE__KIND_SAMPLING:
		return live_on_samples(session->live, message->sampling)
			       ? 0
			       : peer_on_samples(session, message->sampling);
	case ACU__SUPERVISOR_MESSAGE__KIND_COUNTED:
		return session->dispatch_counts
			       ? dispatch_counts_on_counted(session->dispatch_counts)
			       : -EPROTO;
	default:
		return -EPROTO;
	}
}

static void on_supervisor_end(void *worker, int error)
{
	(void)error;
	start_flush(worker);
}

static void on_client_end(void *owner, int error)
{
	(void)error;
	event_base_loopbreak(((struct worker *)owner)->session.loop);
}

void worker_destroy(struct worker *worker)
{
	struct session *session = &worker->session;

	agent_listener_finish(&worker->agent_listener);
	suspension_finish(&worker->suspension);
	g_hash_table_unref(session->peers);
	g_clear_pointer(&session->live, live_destroy);
	g_ptr_array_unref(session->leases);
	g_clear_pointer(&session->runs, runs_destroy);
	dispatch_counts_destroy(session->dispatch_counts);
	spill_destroy(session->spill);
	g_ptr_array_unref(session->devices);
	filter_stats_finish(&session->filter_stats);
	passed_fds_close(&worker->passed);
	telemetry_destroy(session->telemetry);
	recorder_destroy(session->recorder);
	platform_finish(&session->platform);
	conditions_destroy(session->conditions);
	message_free(session->rights);
	message_free(session->request);
	message_free(session->machine);
	message_free(worker->unadmitted);
	event_free(worker->reminder);
	if (worker->unsent_file >= 0)
		close(worker->unsent_file);
	channel_destroy(session->client);
	channel_destroy(session->supervisor);
	shutdown_destroy(session->shutdown);
	g_free(worker);
}

struct worker *worker_create(struct event_base *loop, const char *folder,
			     struct worker_sockets sockets)
{
	static const struct channel_handlers client_handlers = { &acu__client_message__descriptor,
								 on_client_message, on_client_end };
	static const struct channel_handlers supervisor_handlers = {
		&acu__supervisor_message__descriptor, on_supervisor_message, on_supervisor_end
	};
	struct worker *worker = g_new0(struct worker, 1);
	struct session *session = &worker->session;

	agent_listener_init(&worker->agent_listener, session, folder, sockets.session);
	session->loop = loop;
	worker->unsent_file = -1;
	worker->reminder = evtimer_new(loop, remind_of_queue, worker);
	session->client = channel_create(loop, sockets.client, &client_handlers, worker);
	channel_set_reading(session->client, false);
	channel_accept_descriptors(session->client, &worker->passed);
	session->supervisor =
		channel_create(loop, sockets.supervisor, &supervisor_handlers, worker);
	session->recorder = recorder_create(session->client);
	session->spill = spill_create(SPILL_MAX_BYTES);
	session->devices = g_ptr_array_new_with_free_func((GDestroyNotify)device_destroy);
	session->peers = g_hash_table_new_full(NULL, NULL, NULL, peer_destroy);
	session->leases = g_ptr_array_new();
	suspension_init(&worker->suspension, session);
	session_find_client(session, sockets.client);
	platform_init(&session->platform);
	session->conditions = conditions_create(session);
	session->telemetry = telemetry_create(session);
	session->shutdown = shutdown_create(session);
	return worker;
}

int worker_run(const char *folder, bool becomes_caller)
{
	const struct worker_sockets sockets = { WORKER_CLIENT_FD,
						WORKER_SUPERVISOR_FD,
						{ WORKER_AGENTS_FD, WORKER_COUNTS_FD } };

	if (!confinement_enter(becomes_caller))
		return EXIT_FAILURE;

	struct event_base *loop = event_base_new();
	struct worker *worker = worker_create(loop, folder, sockets);
	worker->session.is_of_service = becomes_caller;
	event_base_dispatch(loop);
	if (worker->unsent_file >= 0)
		channel_write_unsent(worker->session.client, worker->unsent_file);

	/* An embedded supervisor may be the one that died, and then nobody else sweeps up. */
	if (!becomes_caller)
		session_folder_remove(folder);
	worker_destroy(worker);
	event_base_free(loop);
	return EXIT_SUCCESS;
}
