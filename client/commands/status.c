#include "client/commands/status.h"

#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>

#include "client/connection/connection.h"
#include "client/connection/daemon.h"
#include "client/format/table.h"
#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/service_socket.h"
#include "proto/support/macros.h"
#include "proto/text/printable.h"

#define SECONDS_PER_MINUTE 60
#define SECONDS_PER_HOUR 3600

static void add_session_user_and_time(struct table *table, uint64_t session, uid_t uid,
				      uint64_t seconds)
{
	const struct passwd *user = getpwuid(uid);

	table_add_formatted(table, "%" PRIu64, session);
	if (user)
		table_add(table, user->pw_name);
	else
		table_add_formatted(table, "%u", uid);
	table_add_formatted(
		table, "%" PRIu64 ":%02" PRIu64 ":%02" PRIu64, seconds / SECONDS_PER_HOUR,
		seconds % SECONDS_PER_HOUR / SECONDS_PER_MINUTE, seconds % SECONDS_PER_MINUTE);
}

static void append_sessions(GString *text, const Acu__Status *status)
{
	struct table table;

	table_init(&table,
		   (const char *[]){ "Session", "User", "Time", "Process", "Command", NULL },
		   TABLE_MAX_COLUMNS);
	for (size_t i = 0; i < status->n_sessions; i++) {
		const Acu__SessionStatus *session = status->sessions[i];

		add_session_user_and_time(&table, session->id, session->uid, session->seconds);
		if (session->pid)
			table_add_formatted(&table, "%u", session->pid);
		else
			table_add(&table, "-");
		table_add(&table, session->is_private ? "(private)" : session->command);
	}
	g_string_append(text, status->n_sessions ? "\n" : "\nNobody is profiling.\n");
	table_finish(&table, text, "");
}

static void append_claims(GString *text, const Acu__Status *status)
{
	struct table table;

	table_init(&table,
		   (const char *[]){ "Device", "Lease", "Session", "User", "Time", "Clocks", NULL },
		   TABLE_MAX_COLUMNS);
	for (size_t i = 0; i < status->n_claims; i++) {
		const Acu__ClaimStatus *claim = status->claims[i];

		table_add(&table, claim->device_uuid);
		table_add(&table, claim->is_held ? "holds" : "waits");
		add_session_user_and_time(&table, claim->session, claim->uid, claim->seconds);
		table_add(&table, claim->clock_holders ? "locked" : "-");
	}
	if (status->n_sessions)
		g_string_append(text, status->n_claims ? "\n" : "\nNo device is leased.\n");
	table_finish(&table, text, "");
	if (status->n_claims == STATUS_MAX_CLAIMS)
		g_string_append(text,
				"Only the first " STRINGIFY(STATUS_MAX_CLAIMS) " are shown.\n");
}

static const char *yes_unless(const char *why_not)
{
	return *why_not ? "no" : "yes";
}

static void append_status(GString *text, const Acu__Status *status)
{
	const Acu__Rights *rights = status->rights;

	printable_append(g_string_append(text, "acud "), status->version);
	printable_append(g_string_append(text, " is listening on "), service_socket_path());
	printable_append(g_string_append(text, ".\nIt follows processes with: "),
			 status->watch_method);
	g_string_append_c(text, '\n');
	if (rights)
		g_string_append_printf(
			text, "Your rights: profile %s, device-counters %s, clocks %s\n",
			yes_unless(rights->why_no_session), yes_unless(rights->why_no_sampling),
			yes_unless(rights->why_no_clocks));
	append_sessions(text, status);
	append_claims(text, status);
}

static bool append_answer(GString *text, struct connection *connection, GError **error)
{
	Acu__StatusQuery query = ACU__STATUS_QUERY__INIT;

	if (connection->daemon != DAEMON_IS_SERVICE) {
		if (service_socket_path())
			g_string_append(text, "No service is listening on " SYSTEM_SOCKET);
		else
			g_string_append(text, SOCKET_VARIABLE " asks for no service");
		g_string_append(text, ", so each acu starts an acud of its own.\n");
		return true;
	}
	query.protocol = PROTOCOL_VERSION;

	const Acu__SessionMessage *answer = connection_ask(
		connection,
		&(Acu__ClientMessage)MESSAGE_WITH(ACU__CLIENT_MESSAGE, STATUS, status, &query),
		ACU__SESSION_MESSAGE__KIND_STATUS, error);
	if (answer)
		append_status(text, answer->status);
	return answer != NULL;
}

int status_run(const struct options *options, GError **error)
{
	g_autoptr(GString) text = g_string_new(NULL);
	struct event_base *loop = event_base_new();
	struct connection connection = { 0 };
	bool is_answered = connection_open(&connection, loop, error) &&
			   append_answer(text, &connection, error);
	(void)options;

	connection_close(&connection);
	event_base_free(loop);
	fputs(text->str, stdout);
	return is_answered ? EXIT_SUCCESS : EXIT_FAILURE;
}
