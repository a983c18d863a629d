#include "client/connection/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "client/base/notice.h"
#include "client/connection/daemon.h"
#include "proto/protocol.h"
#include "proto/support/clock.h"
#include "proto/support/failure.h"
#include "proto/support/layout.h"
#include "proto/support/prefixes.h"
#include "proto/support/session_folder.h"
#include "proto/support/temporary.h"

/* At Ctrl-Z. The worker may be stopped itself. */
#define SUSPENSION_PATIENCE_SECONDS (SUSPENSION_SECONDS + 1)
#define SILENCE_SECONDS 6
#define LATE_NS (200 * NS_PER_MS)

static void renew_patience(struct connection *connection)
{
	if (!connection->is_asking)
		return;
	evtimer_add(connection->patience,
		    &(struct timeval){ .tv_sec = connection->patience_seconds });
	connection->due_ns = clock_now_ns() + connection->patience_seconds * NS_PER_SECOND;
}

static void tell_worker(struct connection *connection, bool is_suspended)
{
	if (connection->on_suspension)
		connection->on_suspension(connection->owner, is_suspended);
	connection_send(connection, CLIENT_MESSAGE(SUSPEND, suspend, is_suspended));
}

static void stop_now(int fd, short events, void *data)
{
	struct connection *connection = data;
	(void)fd, (void)events;

	evtimer_del(connection->suspension);
	event_del(connection->stop);
	raise(SIGTSTP);
	event_add(connection->stop, NULL);
	tell_worker(connection, false);
	renew_patience(connection);
}

static bool is_about_to_stop(const struct connection *connection)
{
	return connection->suspension && evtimer_pending(connection->suspension, NULL);
}

/* A second Ctrl-Z does not wait. */
static void on_stop(int number, short events, void *data)
{
	struct connection *connection = data;

	if (!is_about_to_stop(connection))
		tell_worker(connection, true);
	if (is_about_to_stop(connection) || !connection->channel) {
		stop_now(number, events, connection);
		return;
	}
	evtimer_add(connection->suspension,
		    &(struct timeval){ .tv_sec = SUSPENSION_PATIENCE_SECONDS });
}

/* Slurm follows up with SIGSTOP, so the job may be resumed before the answer has come. */
static void on_continue(int number, short events, void *data)
{
	struct connection *connection = data;
	(void)number, (void)events;

	if (!is_about_to_stop(connection))
		return;
	evtimer_del(connection->suspension);
	tell_worker(connection, false);
}

void connection_watch_suspension(struct connection *connection, struct event_base *loop)
{
	struct sigaction inherited;

	/* The program must inherit a signal that is ignored. */
	if (sigaction(SIGTSTP, NULL, &inherited) || inherited.sa_handler != SIG_DFL)
		return;
	connection->stop = evsignal_new(loop, SIGTSTP, on_stop, connection);
	connection->go_on = evsignal_new(loop, SIGCONT, on_continue, connection);
	connection->suspension = evtimer_new(loop, stop_now, connection);
	event_add(connection->stop, NULL);
	event_add(connection->go_on, NULL);
}

static void end_suspension_watch(struct connection *connection)
{
	bool is_due = is_about_to_stop(connection);

	g_clear_pointer(&connection->stop, event_free);
	g_clear_pointer(&connection->go_on, event_free);
	g_clear_pointer(&connection->suspension, event_free);
	if (is_due)
		raise(SIGTSTP);
}

static bool is_stream(Acu__SessionMessage__KindCase kind)
{
	return kind == ACU__SESSION_MESSAGE__KIND_RECORD ||
	       kind == ACU__SESSION_MESSAGE__KIND_BARRIER ||
	       kind == ACU__SESSION_MESSAGE__KIND_ABORT ||
	       kind == ACU__SESSION_MESSAGE__KIND_UPCOMING_CODE ||
	       kind == ACU__SESSION_MESSAGE__KIND_PROGRESS;
}

static int on_message(void *owner, void *data)
{
	struct connection *connection = owner;
	const Acu__SessionMessage *message = data;

	evtimer_del(connection->silence);
	renew_patience(connection);
	if (message->kind_case == ACU__SESSION_MESSAGE__KIND_SUSPENDED) {
		/* acu stops in the next turn of the loop, after any signal that has come by now. */
		if (is_about_to_stop(connection))
			evtimer_add(connection->suspension, &(struct timeval){ 0 });
		return 0;
	}
	if (message->kind_case == ACU__SESSION_MESSAGE__KIND_PROGRESS && !connection->on_message)
		notice(NOTICE_PROGRESS, "%s", message->progress);
	if (is_stream(message->kind_case))
		return connection->on_message ? connection->on_message(connection->owner, message)
					      : 0;
	connection->is_dismissed = message->kind_case == ACU__SESSION_MESSAGE__KIND_REFUSAL;
	if (connection->is_asking && !connection->answer)
		connection->answer = message_copy(&message->base);
	return 0;
}

static void on_end(void *owner, int error)
{
	struct connection *connection = owner;

	connection->is_garbled = error == -EPROTO || error == -EBADMSG || error == -EMSGSIZE;
	g_clear_pointer(&connection->channel, channel_destroy);
	if (!connection->is_asking && connection->on_loss)
		connection->on_loss(connection->owner);
}

static void on_overdue(int fd, short events, void *data)
{
	struct connection *connection = data;
	(void)fd, (void)events;

	/* A timer that is late shows that acu was stopped, and has not been listening. */
	if (clock_now_ns() - connection->due_ns > LATE_NS)
		renew_patience(connection);
	else
		connection->is_overdue = true;
}

static void on_silence(int fd, short events, void *unused)
{
	(void)fd, (void)events, (void)unused;
	notice(NOTICE_PROGRESS, "Waiting for the service, which has not answered yet");
}

bool connection_open(struct connection *connection, struct event_base *loop, GError **error)
{
	static const struct channel_handlers handlers = { &acu__session_message__descriptor,
							  on_message, on_end };

	if (!connection->patience_seconds)
		connection->patience_seconds = CONNECTION_PATIENCE_SECONDS;

	int fd = daemon_connect(&connection->daemon, connection->patience_seconds, error);
	if (fd < 0)
		return false;
	connection->loop = loop;
	connection->channel = channel_create(loop, fd, &handlers, connection);
	connection->patience = evtimer_new(loop, on_overdue, connection);
	connection->silence = evtimer_new(loop, on_silence, NULL);
	if (connection->daemon == DAEMON_IS_SERVICE)
		evtimer_add(connection->silence, &(struct timeval){ .tv_sec = SILENCE_SECONDS });
	return true;
}

void connection_close(struct connection *connection)
{
	g_clear_pointer(&connection->channel, channel_destroy);
	g_clear_pointer(&connection->answer, message_free);
	end_suspension_watch(connection);
	if (!connection->loop)
		return;
	event_free(connection->patience);
	event_free(connection->silence);
	if (connection->session_folder)
		session_folder_remove(connection->session_folder);
	g_clear_pointer(&connection->session_folder, g_free);
	daemon_wait(connection->daemon);
	connection->loop = NULL;
}

void connection_send(struct connection *connection, const Acu__ClientMessage *message)
{
	channel_send(connection->channel, &message->base);
}

const Acu__SessionMessage *connection_ask(struct connection *connection,
					  const Acu__ClientMessage *question,
					  Acu__SessionMessage__KindCase expected, GError **error)
{
	Acu__ClientMessage sent = *question;

	sent.n_prefixes = prefixes_list()->len;
	sent.prefixes = (char **)prefixes_list()->pdata;
	g_clear_pointer(&connection->answer, message_free);
	if (channel_send(connection->channel, &sent.base)) {
		failure_set(error, "The request to acud is larger than %lu MiB.",
			    MESSAGE_MAX_BYTES >> 20);
		return NULL;
	}
	connection->is_asking = true;
	renew_patience(connection);
	while (connection->channel && !connection->answer && !connection->is_overdue)
		event_base_loop(connection->loop, EVLOOP_ONCE);
	evtimer_del(connection->patience);
	connection->is_asking = false;

	const Acu__SessionMessage *answer = connection->answer;
	if (answer && answer->kind_case == expected)
		return answer;
	if (answer && answer->kind_case == ACU__SESSION_MESSAGE__KIND_REFUSAL)
		failure_set(error, "%s", answer->refusal);
	else if (connection->is_overdue)
		failure_set(error, "acud has not answered for %d s.", connection->patience_seconds);
	else if (connection->is_garbled)
		failure_set(error, "What answered in acud's place does not speak its protocol.");
	else if (connection->daemon == DAEMON_IS_SERVICE)
		failure_set(error, "acud ended before it had answered; see journalctl -u acud.");
	else
		failure_set(error, "acud ended before it had answered.");
	return NULL;
}

/* A container that was given only the service's socket cannot see the folder beside it. */
static const Acu__SessionMessage *offer_own_folder(struct connection *connection, GError **error)
{
	struct session_sockets sockets;

	connection->session_folder = session_folder_create(NULL, geteuid(), &sockets, error);
	if (!connection->session_folder) {
		g_prefix_error(error, "The program needs a socket to reach acud, and acu ");
		return NULL;
	}
	if (connection->channel)
		channel_attach(connection->channel,
			       (struct passed_fds){ { sockets.agents, sockets.counts }, 2 });
	else
		session_sockets_close(&sockets);
	return connection_ask(
		connection,
		CLIENT_MESSAGE(SESSION_FOLDER, session_folder, connection->session_folder),
		ACU__SESSION_MESSAGE__KIND_GRANT, error);
}

/* A worker must end soon after its session, and a suspended acu reads nothing until much later. */
static void offer_file_for_unsent(struct channel *channel)
{
	int file = channel ? temporary_file(NULL) : -1;

	if (file < 0)
		return;
	channel_go_on_in_file(channel, file);
	file = fcntl(file, F_DUPFD_CLOEXEC, 0);
	channel_attach(channel, (struct passed_fds){ { file }, file >= 0 });
}

const Acu__SessionMessage *connection_start_session(struct connection *connection,
						    const Acu__SessionRequest *request,
						    GError **error)
{
	g_autofree char *agent = layout_find(LAYOUT_AGENT, NULL);
	Acu__SessionRequest own = *request;

	own.agent_library = agent;
	offer_file_for_unsent(connection->channel);

	const Acu__SessionMessage *answer =
		connection_ask(connection, CLIENT_MESSAGE(REQUEST, request, &own),
			       ACU__SESSION_MESSAGE__KIND_GRANT, error);
	if (answer && *answer->grant->agent_socket && access(answer->grant->agent_socket, W_OK))
		answer = offer_own_folder(connection, error);
	if (answer)
		connection_watch_suspension(connection, connection->loop);
	return answer;
}

Acu__SessionMessage *connection_ask_once(const Acu__ClientMessage *question,
					 Acu__SessionMessage__KindCase expected, GError **error)
{
	struct event_base *loop = event_base_new();
	struct connection connection = { 0 };
	Acu__SessionMessage *answer = NULL;

	if (connection_open(&connection, loop, error) &&
	    connection_ask(&connection, question, expected, error))
		answer = g_steal_pointer(&connection.answer);
	connection_close(&connection);
	event_base_free(loop);
	return answer;
}
