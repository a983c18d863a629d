#include "daemon/user/worker/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "daemon/base/credentials.h"
#include "daemon/user/passes/runs.h"
#include "daemon/user/queries/queries.h"
#include "daemon/user/worker/agent_listener.h"
#include "daemon/user/worker/conditions.h"
#include "daemon/user/worker/dispatch_counts.h"
#include "daemon/user/worker/peer.h"
#include "daemon/user/worker/shutdown.h"
#include "daemon/user/worker/telemetry.h"
#include "proto/protocol.h"
#include "proto/replay_mode.h"
#include "proto/support/failure.h"
#include "proto/support/prefixes.h"

#define OOM_SCORE "500"

struct worker {
	struct session session;
	struct agent_listener agent_listener;
	bool has_asked_status;
};

static uint32_t protocol_of(const Acu__ClientMessage *message)
{
	prefixes_add(message->prefixes, message->n_prefixes);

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
	if (protocol_of(message) != PROTOCOL_VERSION)
		return fail(error,
			    "acu speaks protocol %u and acud speaks %d; install them together.",
			    protocol_of(message), PROTOCOL_VERSION);
	return !*rights->why_no_session || message->kind_case == ACU__CLIENT_MESSAGE__KIND_STATUS ||
	       message->kind_case == ACU__CLIENT_MESSAGE__KIND_DOCTOR ||
	       fail(error, "%s.", rights->why_no_session);
}

static bool become_caller(void)
{
	g_autoptr(GError) error = NULL;
	struct credentials caller;

	/* If memory runs out, the kernel should pick a worker and not the supervisor. */
	g_file_set_contents_full("/proc/self/oom_score_adj", OOM_SCORE, -1, 0, 0, NULL);
	if (!credentials_of_peer(&caller, WORKER_CLIENT_FD, &error) ||
	    !credentials_assume(&caller, &error))
		fprintf(stderr, "acud: %s\n", error->message);
	credentials_finish(&caller);
	return !error;
}

/*
 * Gives up rights before the worker reads a byte from anyone. If this fails it has said why, and
 * the process may still be root.
 */
static bool confine(bool becomes_caller)
{
	if (becomes_caller && !become_caller())
		return false;
	prctl(PR_SET_NAME, "acud-worker");
	prctl(PR_SET_DUMPABLE, 0);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	/* Vendor libraries may run helpers, which their user could then debug. */
	for (int fd = WORKER_SUPERVISOR_FD; fd <= WORKER_COUNTS_FD; fd++)
		fcntl(fd, F_SETFD, FD_CLOEXEC);
	return true;
}

/* Only once, as anyone may ask and the supervisor works long for the answer. */
static int on_status(struct worker *worker)
{
	Acu__StatusQuery status = ACU__STATUS_QUERY__INIT;

	if (worker->has_asked_status)
		return -EPROTO;
	worker->has_asked_status = true;
	return ASK_SERVICE(&worker->session, STATUS, status, &status);
}

static int on_query(struct session *session, const Acu__CatalogueQuery *query)
{
	g_autoptr(GError) error = NULL;
	Acu__Catalogue *catalogue = catalogue_answer(query, &error);
	int result = catalogue ? TELL_CLIENT(session, CATALOGUE, catalogue, catalogue)
			       : TELL_CLIENT(session, REFUSAL, refusal, error->message);

	message_free(catalogue);
	return result;
}

static int on_doctor(struct session *session)
{
	Acu__Diagnosis *diagnosis = diagnosis_make(session->rights);
	int result = TELL_CLIENT(session, DIAGNOSIS, diagnosis, diagnosis);

	message_free(diagnosis);
	return result;
}

static int on_dry_run(struct session *session, const Acu__DryRun *question)
{
	g_autoptr(GError) error = NULL;

	if (!question->request || !question->request->settings)
		return -EPROTO;

	Acu__DryRunAnswer *dry_run = dry_run_make(question, &error);
	int result = dry_run ? TELL_CLIENT(session, DRY_RUN, dry_run, dry_run)
			     : TELL_CLIENT(session, REFUSAL, refusal, error->message);
	message_free(dry_run);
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
	if (request->job)
		ASK_SERVICE(session, JOB, job, request->job);
	ASK_SERVICE(session, BEGIN, begin, request->command);
	if (platform_probe(&session->platform, &error) &&
	    filter_stats_init(&session->filter_stats, session->request->settings->filter, &error) &&
	    agent_listener_open(&worker->agent_listener, peer_accept, &error))
		return agent_listener_grant(&worker->agent_listener);
	return TELL_CLIENT(session, REFUSAL, refusal, error->message);
}

static int on_dispatch_counts(struct worker *worker, const Acu__CountingRequest *request)
{
	struct session *session = &worker->session;
	g_autoptr(GError) error = NULL;
	Acu__SessionGrant grant = ACU__SESSION_GRANT__INIT;

	if (session->request)
		return -EPROTO;
	session->dispatch_counts = dispatch_counts_create(session, request, &error);
	if (!session->dispatch_counts ||
	    !agent_listener_open(&worker->agent_listener, dispatch_counts_accept, &error))
		return TELL_CLIENT(session, REFUSAL, refusal, error->message);
	grant.agent_socket = worker->agent_listener.socket_path;
	return TELL_CLIENT(session, GRANT, grant, &grant);
}

static int on_client_message(void *owner, void *data)
{
	struct worker *worker = owner;
	struct session *session = &worker->session;
	const Acu__ClientMessage *message = data;
	g_autoptr(GError) error = NULL;

	if (session->dispatch_counts)
		return -EPROTO;
	if (!permission_check(session->rights, message, &error))
		return TELL_CLIENT(session, REFUSAL, refusal, error->message);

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
		return on_doctor(session);
	case ACU__CLIENT_MESSAGE__KIND_COUNTING:
		return on_dispatch_counts(worker, message->counting);
	case ACU__CLIENT_MESSAGE__KIND_STORED:
		peer_on_stored(session, message->stored);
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

static int on_service_answer(struct worker *worker, const Acu__ServiceAnswer *answer)
{
	struct session *session = &worker->session;

	if (answer->kind_case == ACU__SERVICE_ANSWER__KIND_STATUS)
		return TELL_CLIENT(session, STATUS, status, answer->status);
	if (answer->kind_case != ACU__SERVICE_ANSWER__KIND_DISMISSAL ||
	    !shutdown_note_dismissal(session->shutdown, answer->dismissal))
		return -EPROTO;
	start_flush(worker);
	return 0;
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
		peer_on_lease_event(session, message->lease);
		return 0;
	case ACU__SUPERVISOR_MESSAGE__KIND_CLOCKS:
		return conditions_on_clocks(session->conditions, message->clocks);
	case ACU__SUPERVISOR_MESSAGE__KIND_WATCH:
		return conditions_on_watch(session->conditions, message->watch);
	case ACU__SUPERVISOR_MESSAGE__KIND_SAMPLING:
		return peer_on_samples(session, message->sampling);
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
	g_hash_table_unref(session->peers);
	g_clear_pointer(&session->runs, runs_destroy);
	dispatch_counts_destroy(session->dispatch_counts);
	spill_destroy(session->spill);
	g_ptr_array_unref(session->devices);
	filter_stats_finish(&session->filter_stats);
	g_free(session->counts_path);
	telemetry_destroy(session->telemetry);
	recorder_destroy(session->recorder);
	platform_finish(&session->platform);
	conditions_destroy(session->conditions);
	message_free(session->rights);
	message_free(session->request);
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
	session->counts_path = g_build_filename(folder, SESSION_COUNTS_NAME, NULL);
	session->loop = loop;
	session->client = channel_create(loop, sockets.client, &client_handlers, worker);
	channel_set_reading(session->client, false);
	session->supervisor =
		channel_create(loop, sockets.supervisor, &supervisor_handlers, worker);
	session->recorder = recorder_create(session->client);
	session->spill = spill_create(SPILL_MAX_BYTES);
	session->devices = g_ptr_array_new_with_free_func((GDestroyNotify)device_destroy);
	session->peers = g_hash_table_new_full(NULL, NULL, NULL, peer_destroy);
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

	if (!confine(becomes_caller))
		return EXIT_FAILURE;

	struct event_base *loop = event_base_new();
	struct worker *worker = worker_create(loop, folder, sockets);
	worker->session.is_of_service = becomes_caller;
	event_base_dispatch(loop);

	/* An embedded supervisor may be the one that died, and then nobody else sweeps up. */
	if (!becomes_caller)
		session_folder_remove(folder);
	worker_destroy(worker);
	event_base_free(loop);
	return EXIT_SUCCESS;
}
