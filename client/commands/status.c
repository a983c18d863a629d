/* What acud is doing, for --status. */
#include "client/commands/commands.h"

#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>

#include "client/connection/connection.h"
#include "client/connection/daemon.h"
#include "client/format/table.h"
#include "proto/protocol.h"
#include "proto/service_socket.h"
#include "proto/support/macros.h"
#include "proto/text/printable.h"

#define SECONDS_PER_MINUTE 60
#define SECONDS_PER_HOUR 3600

static struct cell user_cell(uid_t uid)
{
	const struct passwd *user = getpwuid(uid);

	return user ? TEXT_CELL(user->pw_name) : COUNT_CELL(uid);
}

static char *format_elapsed(double seconds, char text[FORMATTED_BYTES])
{
	uint64_t whole = (uint64_t)MIN(seconds, (double)UINT32_MAX);

	snprintf(text, FORMATTED_BYTES, "%" PRIu64 ":%02" PRIu64 ":%02" PRIu64,
		 whole / SECONDS_PER_HOUR, whole % SECONDS_PER_HOUR / SECONDS_PER_MINUTE,
		 whole % SECONDS_PER_MINUTE);
	return text;
}

static void append_sessions(GString *text, const Acu__Status *status)
{
	static const struct column columns[] = { TEXT_COLUMN("Session"),
						 TEXT_COLUMN("User"),
						 { .text_heading = "Time",
						   .format_text = format_elapsed },
						 TEXT_COLUMN("Process"),
						 TEXT_COLUMN("Job"),
						 TEXT_COLUMN("Command") };
	struct table table = TEXT_TABLE(text, columns);

	table_begin(&table);
	for (size_t i = 0; i < status->n_sessions; i++) {
		const Acu__SessionStatus *session = status->sessions[i];
		g_autofree char *job = format_job(session->job);

		table_add(&table,
			  (struct cell[]){ COUNT_CELL(session->id), user_cell(session->uid),
					   COUNT_CELL(session->seconds),
					   session->pid ? COUNT_CELL(session->pid) : TEXT_CELL("-"),
					   TEXT_CELL(job ? job : "-"),
					   TEXT_CELL(session->is_private ? "(private)"
									 : session->command) });
	}
	g_string_append(text, status->n_sessions ? "\n" : "\nNobody is profiling.\n");
	table_end(&table, "");
}

static void append_claims(GString *text, const Acu__Status *status)
{
	static const struct column columns[] = { TEXT_COLUMN("Device"),
						 TEXT_COLUMN("Lease"),
						 TEXT_COLUMN("Session"),
						 TEXT_COLUMN("User"),
						 { .text_heading = "Time",
						   .format_text = format_elapsed },
						 TEXT_COLUMN("Clocks") };
	struct table table = TEXT_TABLE(text, columns);

	table_begin(&table);
	for (size_t i = 0; i < status->n_claims; i++) {
		const Acu__ClaimStatus *claim = status->claims[i];

		table_add(&table,
			  (struct cell[]){ TEXT_CELL(claim->device_uuid),
					   TEXT_CELL(claim->is_held ? "holds" : "waits"),
					   COUNT_CELL(claim->session), user_cell(claim->uid),
					   COUNT_CELL(claim->seconds),
					   TEXT_CELL(claim->clock_holders ? "locked" : "-") });
	}
	if (status->n_sessions)
		g_string_append(text, status->n_claims ? "\n" : "\nNo device is leased.\n");
	table_end(&table, "");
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

	const Acu__SessionMessage *answer =
		connection_ask(connection, CLIENT_MESSAGE(STATUS, status, &query),
			       ACU__SESSION_MESSAGE__KIND_STATUS, error);
	if (answer)
		append_status(text, answer->status);
	return answer != NULL;
}

int status_run(GError **error)
{
	g_autoptr(GString) text = g_string_new(NULL);
	struct event_base *loop = event_base_new();
	struct connection connection = { 0 };
	bool is_answered = connection_open(&connection, loop, error) &&
			   append_answer(text, &connection, error);

	connection_close(&connection);
	event_base_free(loop);
	fputs(text->str, stdout);
	return is_answered ? EXIT_SUCCESS : EXIT_FAILURE;
}
