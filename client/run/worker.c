#include "client/run/worker.h"

#include <errno.h>
#include <unistd.h>

#include "client/base/notice.h"
#include "client/connection/connection.h"
#include "client/run/binary_folder.h"
#include "client/run/decoding.h"
#include "client/run/host_reports.h"
#include "client/run/process_tree.h"
#include "client/run/rank_socket.h"
#include "client/run/recording.h"
#include "client/run/settings.h"
#include "proto/protocol.h"
#include "proto/support/failure.h"
#include "proto/support/job.h"

/* acud has every launch by now, and the agent is still waiting to hear so. */
static void kill_if_complete(struct session *session, uint64_t launch_count)
{
	uint64_t count = session->plan->settings->filter->count;

	if (!count || launch_count < count || !session->options->kill || session->tree.is_killing ||
	    session->tree.is_done || !session_runs_program(session))
		return;
	/* Other hosts count for themselves, and a launcher's daemons are beyond acu's signals. */
	if (session->host_plan &&
	    (host_reports_exist(session->host_plan) || session->ranks.expects_end))
		return;
	if (session->run == 1)
		notice(NOTICE_PROGRESS, "The launch count is reached, so acu kills the program "
					"(--kill no lets it finish)");
	process_tree_kill(&session->tree);
}

static struct decoding *decoding_of(struct session *session)
{
	if (!session->decoding)
		session->decoding =
			decoding_create(&session->recording, session->loop, session->binaries.path,
					session->options->import_source, session->tree.decoders);
	return session->decoding;
}

static void pass_barrier(struct session *session, const Acu__Barrier *barrier)
{
	kill_if_complete(session, barrier->launch_count);
	notice_catch_up();
	connection_send(&session->connection, CLIENT_MESSAGE(STORED, stored, barrier->token));
	if (session->recording.used_code.functions->len)
		decoding_advance(decoding_of(session));
}

static void decode_ahead(struct session *session, const Acu__UpcomingCode *code)
{
	for (size_t i = 0; i < MIN(code->n_binaries, code->n_functions); i++)
		used_code_add(&session->recording.used_code, code->device, code->binaries[i],
			      code->functions[i]);
	decoding_advance(decoding_of(session));
}

static void abort_session(struct session *session, const char *why)
{
	recording_abort(&session->recording, why);
	rank_server_kill(&session->ranks);
	if (!session->tree.is_done && session_runs_program(session))
		process_tree_kill(&session->tree);
}

int worker_on_message(void *owner, const Acu__SessionMessage *message)
{
	struct session *session = owner;

	if (message->kind_case == ACU__SESSION_MESSAGE__KIND_RECORD)
		recording_add(&session->recording, message->record);
	else if (message->kind_case == ACU__SESSION_MESSAGE__KIND_ABORT)
		abort_session(session, message->abort);
	else if (message->kind_case == ACU__SESSION_MESSAGE__KIND_BARRIER)
		pass_barrier(session, message->barrier);
	else if (message->kind_case == ACU__SESSION_MESSAGE__KIND_UPCOMING_CODE)
		decode_ahead(session, message->upcoming_code);
	/* Every repetition would say the same. */
	else if (session->recording.repetitions <= 1)
		notice(NOTICE_PROGRESS, "%s", message->progress);
	/* Hanging up ends the session, and the target runs on at full speed. */
	return session->recording.has_failed ? -EIO : 0;
}

void worker_on_loss(void *owner)
{
	struct session *session = owner;

	session->is_lost = true;
	if (!session->recording.has_failed)
		notice(NOTICE_ERROR, "acud has ended %s. The program goes on unprofiled.",
		       session->connection.is_dismissed
			       ? "the session"
			       : "unexpectedly, or a limit on memory has ended its worker");
}

static void on_deadline(int fd, short events, void *data)
{
	struct session *session = data;
	(void)fd, (void)events;

	session->has_timed_out = session->connection.is_overdue = true;
}

bool worker_request(struct session *session, GError **error)
{
	if (!connection_open(&session->connection, session->loop, error))
		return false;

	auto_message Acu__SessionRequest *request = settings_make_request(
		session->plan->settings, session->plan->selection, session->plan->library);
	g_autofree char *command = g_strjoinv(" ", session->options->command);
	struct job job;

	request->job = job_find(&job, environ) ? message_copy(&job.message.base) : NULL;
	request->is_rank = session->options->has_other_ranks || session->plan->served;
	request->serves_host = session->plan->served != NULL;
	request->wants_listed_devices = session->options->devices != NULL;
	request->command = strndup(command, STATUS_COMMAND_MAX_BYTES);
	if (session->plan->settings->count_instructions || session->plan->settings->sample_warps)
		binary_folder_create(&session->binaries);
	if (session->binaries.path)
		request->binary_folder = strdup(session->binaries.path);

	struct event *deadline = session_watch_deadline(session, on_deadline);
	const Acu__SessionMessage *answer =
		connection_start_session(&session->connection, request, error);
	event_free(deadline);
	if (!answer && session->has_timed_out) {
		g_clear_error(error);
		failure_set(error,
			    "acud had not started the session within --timeout %s, so the program "
			    "was not run.",
			    session->options->timeout);
	}
	session->grant = answer ? message_copy(&answer->grant->base) : NULL;
	return answer != NULL;
}

void worker_go_on_without(struct session *session, GError **error)
{
	connection_close(&session->connection);
	/* Other hosts still need to hear of Ctrl-Z. */
	connection_watch_suspension(&session->connection, session->loop);
	session->why_no_session = g_strdup((*error)->message);
	session->grant = message_copy(&NO_GRANT.base);
	g_clear_error(error);
}

const Acu__SessionMessage *worker_ask(struct session *session, const Acu__ClientMessage *question,
				      Acu__SessionMessage__KindCase expected)
{
	g_autoptr(GError) error = NULL;
	const Acu__SessionMessage *answer = NULL;

	if (session->connection.channel && !session->connection.is_dismissed)
		answer = connection_ask(&session->connection, question, expected, &error);
	if (error && !session->recording.has_failed)
		notice(NOTICE_ERROR, "%s", error->message);
	return answer;
}

/* A process that finds no socket can tell nobody. */
static void check_agent_socket(struct session *session)
{
	const char *path = session->grant->agent_socket;

	if (*path && access(path, F_OK) && errno == ENOENT)
		recording_note_partial(
			&session->recording,
			"%s was removed, so processes that began after that are missing.", path);
}

static void finish_session(struct session *session)
{
	const Acu__FilterStats none = ACU__FILTER_STATS__INIT;
	Acu__Empty empty = ACU__EMPTY__INIT;
	const Acu__SessionMessage *answer =
		worker_ask(session, CLIENT_MESSAGE(FINISH, finish, &empty),
			   ACU__SESSION_MESSAGE__KIND_FINISHED);

	if (answer)
		check_agent_socket(session);
	if (answer || session->why_no_session)
		session->tally = message_copy(answer ? &answer->finished->base : &none.base);
	if (session->why_no_session && session->recording.started_ranks->len)
		recording_note_partial(&session->recording, "The ranks on %s are not profiled: %s",
				       g_get_host_name(), session->why_no_session);
	if (!session->tally)
		recording_note_partial(&session->recording, "%s",
				       session->grant->n_environment
					       ? "Profiling ended early, with acud."
					       : "There was no session.");
}

void worker_finish(struct session *session, int interruption, int signal_fd)
{
	rank_server_stop(&session->ranks);
	finish_session(session);
	if (interruption)
		recording_note_partial(&session->recording,
				       "acu was interrupted by signal %d (%s).", interruption,
				       g_strsignal(interruption));
	/* The device and its clocks are free for others meanwhile. */
	connection_close(&session->connection);
	decoding_complete(decoding_of(session), signal_fd);
	session->decoding = NULL;
}
