/* What acud is doing, for --status and --end-session. */
#include "client/commands/commands.h"

#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>

#include "client/base/notice.h"
#include "client/connection/connection.h"
#include "client/connection/daemon.h"
#include "client/format/json_writer.h"
#include "client/format/table.h"
#include "proto/protocol.h"
#include "proto/service_socket.h"
#include "proto/support/failure.h"
#include "proto/text/printable.h"

#define JSON_VERSION 1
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

static const char *state_of(const Acu__SessionStatus *session)
{
	return session->is_monitored ? "monitored" : session->is_queued ? "queued" : "running";
}

static const char *lease_of(const Acu__ClaimStatus *claim)
{
	if (claim->is_stopped)
		return "stopped";
	return claim->is_held ? "holds" : claim->is_forfeit ? "overdue" : "waits";
}

static void append_sessions(GString *text, const Acu__Status *status)
{
	static const struct column columns[] = { TEXT_COLUMN("Session"),
						 TEXT_COLUMN("User"),
						 { .text_heading = "Time",
						   .format_text = format_elapsed },
						 TEXT_COLUMN("State"),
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
					   TEXT_CELL(state_of(session)),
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
					   TEXT_CELL(lease_of(claim)), COUNT_CELL(claim->session),
					   user_cell(claim->uid), COUNT_CELL(claim->seconds),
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

static void add_user(struct json_writer *json, uid_t uid)
{
	const struct passwd *user = getpwuid(uid);

	json_count(json, "uid", uid);
	json_string(json, "user", user ? user->pw_name : NULL);
}

static void add_session(struct json_writer *json, const Acu__SessionStatus *session)
{
	json_open(json, NULL, "{");
	json_count(json, "id", session->id);
	add_user(json, session->uid);
	json_string(json, "state", state_of(session));
	json_count(json, "seconds", session->seconds);
	json_count_if(json, "memory_bytes", session->memory_bytes, session->memory_bytes);
	json_count_if(json, "pid", session->pid, session->pid);
	json_job(json, session->job);
	json_string(json, "command", session->is_private ? NULL : session->command);
	json_close(json, "}");
}

static void add_claim(struct json_writer *json, const Acu__ClaimStatus *claim)
{
	json_open(json, NULL, "{");
	json_string(json, "device", claim->device_uuid);
	json_string(json, "state", lease_of(claim));
	json_count(json, "session", claim->session);
	add_user(json, claim->uid);
	json_count(json, "seconds", claim->seconds);
	json_flag(json, "clocks_locked", claim->clock_holders);
	json_close(json, "}");
}

static void add_service(struct json_writer *json, const Acu__Status *status)
{
	const Acu__Rights *rights = status->rights;

	json_open(json, "service", "{");
	json_string(json, "version", status->version);
	json_string(json, "socket", service_socket_path());
	json_string(json, "follows_processes_with", status->watch_method);
	json_open(json, "rights", "{");
	json_flag(json, "profile", rights && !*rights->why_no_session);
	json_flag(json, "device_counters", rights && !*rights->why_no_sampling);
	json_flag(json, "clocks", rights && !*rights->why_no_clocks);
	json_close(json, "}");
	json_close(json, "}");
}

/* `status` is NULL without a service. */
static void append_json(GString *text, const Acu__Status *status)
{
	struct json_writer json = json_begin_document(text, JSON_VERSION);

	if (status)
		add_service(&json, status);
	else
		json_string(&json, "service", NULL);
	json_open(&json, "sessions", "[");
	for (size_t i = 0; status && i < status->n_sessions; i++)
		add_session(&json, status->sessions[i]);
	json_close(&json, "]");
	json_open(&json, "leases", "[");
	for (size_t i = 0; status && i < status->n_claims; i++)
		add_claim(&json, status->claims[i]);
	json_close(&json, "]");
	json_close(&json, "}");
	g_string_append_c(text, '\n');
}

static bool append_answer(GString *text, const struct options *options,
			  struct connection *connection, GError **error)
{
	const char *absence = service_socket_path() ? "No service is listening on " SYSTEM_SOCKET
						    : SOCKET_VARIABLE " asks for no service";
	Acu__StatusQuery query = ACU__STATUS_QUERY__INIT;
	const Acu__SessionMessage *answer = NULL;

	query.protocol = PROTOCOL_VERSION;
	query.end_session = options->end_session;
	if (connection->daemon == DAEMON_IS_SERVICE &&
	    !(answer = connection_ask(connection, CLIENT_MESSAGE(STATUS, status, &query),
				      ACU__SESSION_MESSAGE__KIND_STATUS, error)))
		return false;
	if (options->end_session && !answer)
		return fail(error, "%s, so there is no session to end.", absence);
	if (options->end_session)
		notice(NOTICE_PROGRESS, "Session %" PRIu64 " is ended", options->end_session);
	if (options->json)
		append_json(text, answer ? answer->status : NULL);
	else if (!answer)
		g_string_append_printf(text, "%s, so each acu starts an acud of its own.\n",
				       absence);
	else if (options->status)
		append_status(text, answer->status);
	return true;
}

int status_run(const struct options *options, GError **error)
{
	g_autoptr(GString) text = g_string_new(NULL);
	struct event_base *loop = event_base_new();
	struct connection connection = { 0 };
	bool is_answered = connection_open(&connection, loop, error) &&
			   append_answer(text, options, &connection, error);

	connection_close(&connection);
	event_base_free(loop);
	fputs(text->str, stdout);
	return is_answered ? EXIT_SUCCESS : EXIT_FAILURE;
}
