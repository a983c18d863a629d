/* --doctor: checks acud, has an examiner check the devices, and prints the findings. */
#include "client/commands/commands.h"

#include <signal.h>
#include <stdio.h>

#include "client/connection/connection.h"
#include "client/connection/daemon.h"
#include "config.h"
#include "proto/protocol.h"
#include "proto/service_socket.h"
#include "proto/support/layout.h"
#include "proto/support/macros.h"
#include "proto/text/printable.h"

#define DAEMON_PATIENCE_SECONDS 5
/* A driver that has let its GPUs fall asleep takes seconds to start. */
#define EXAMINER_PATIENCE_SECONDS 30

#define FIX_INSTALLATION "Install acu again."
#define FIX_VERSIONS "Install one release of acu and acud, and run systemctl restart acud."

#define FINE ACU__FINDING__VERDICT__FINE
#define NOTE ACU__FINDING__VERDICT__NOTE
#define PROBLEM ACU__FINDING__VERDICT__PROBLEM

struct doctor {
	struct event_base *loop;
	unsigned problem_count;
	bool has_examiner_finished;
};

PRINTF_LIKE(5)
static void tell(struct doctor *doctor, Acu__Finding__Verdict verdict, const char *subject,
		 const char *fix, const char *format, ...)
{
	const char *label = verdict == FINE ? "ok" : verdict == NOTE ? "note" : "PROBLEM";
	g_autoptr(GString) lines = g_string_new(NULL);
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	g_string_printf(lines, "%-7s  %-11s  ", label, subject);

	int indent = (int)lines->len;
	printable_append(lines, text);
	if (fix && *fix)
		g_string_append_printf(lines, "\n%*sFix: %s", indent, "", fix);
	puts(lines->str);
	fflush(stdout);
	doctor->problem_count += verdict == PROBLEM;
}

static void check_sections(struct doctor *doctor)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *sections = layout_find(LAYOUT_SECTIONS, &error);

	if (sections)
		tell(doctor, FINE, "acu", NULL, ACU_VERSION ", with the sections in %s", sections);
	else
		tell(doctor, PROBLEM, "acu", FIX_INSTALLATION, "%s", error->message);
}

static void check_agent_path(struct doctor *doctor)
{
	g_autofree char *agent = layout_find(LAYOUT_AGENT, NULL);

	if (agent && strchr(agent, ':'))
		tell(doctor, PROBLEM, "acu", "Install acu in a path without a colon.",
		     "OpenCL's list of layers cannot name %s", agent);
}

static const char *fix_for(const struct connection *connection, const GError *error)
{
	if (connection->daemon != DAEMON_IS_SERVICE && connection->is_overdue)
		return "Check the file systems that hold the driver's and the toolkit's libraries.";
	if (connection->daemon != DAEMON_IS_SERVICE)
		return connection->loop ? "See what acud printed above, or install acu again."
					: FIX_INSTALLATION;
	if (!connection->loop || connection->is_garbled)
		return "Run systemctl start acud, or correct $" SOCKET_VARIABLE ".";
	/* Words are all that a refusal has in every release. */
	if (strstr(error->message, "protocol"))
		return FIX_VERSIONS;
	if (connection->answer)
		return "See acu --status, and try again when a session has ended.";
	return "Read journalctl -u acud, and run systemctl restart acud.";
}

static void tell_of_embedded(struct doctor *doctor)
{
	const char *socket = service_socket_path();

	if (socket && g_file_test(socket, G_FILE_TEST_EXISTS))
		tell(doctor, NOTE, "acud", "Run systemctl start acud.",
		     "nobody listens on %s, so acu starts an acud of its own", socket);
	else
		tell(doctor, FINE, "acud", NULL, "no service, so acu starts an acud of its own");
}

static void tell_of_service(struct doctor *doctor, const Acu__Diagnosis *diagnosis)
{
	bool is_ours = g_str_equal(diagnosis->version, ACU_VERSION);

	tell(doctor, is_ours ? FINE : NOTE, "acud", is_ours ? NULL : FIX_VERSIONS,
	     "%s, listening on %s", diagnosis->version, service_socket_path());
}

static bool check_right(struct doctor *doctor, Acu__Finding__Verdict verdict, const char *why_not,
			const char *setting)
{
	g_autofree char *fix = g_strdup_printf(
		"An administrator can add you to '%s' under [access] in acud.conf.", setting);

	if (*why_not)
		tell(doctor, verdict, "permissions", fix, "%s", why_not);
	return !*why_not;
}

static void check_rights(struct doctor *doctor, const Acu__Rights *rights)
{
	if (!rights || !check_right(doctor, PROBLEM, rights->why_no_session, "profile"))
		return;
	tell(doctor, FINE, "permissions", NULL, "acud lets you profile%s%s",
	     *rights->why_no_sampling ? "" : ", read device-wide counters",
	     *rights->why_no_clocks ? "" : ", lock clocks");
	check_right(doctor, NOTE, rights->why_no_sampling, "device-counters");
	check_right(doctor, NOTE, rights->why_no_clocks, "clocks");
}

/* For message_free(). It is empty if acud gave none. */
static Acu__Diagnosis *check_daemon(struct doctor *doctor)
{
	struct connection connection = { .patience_seconds = DAEMON_PATIENCE_SECONDS };
	Acu__Diagnosis diagnosis = ACU__DIAGNOSIS__INIT;
	Acu__DoctorQuery query = ACU__DOCTOR_QUERY__INIT;
	const Acu__SessionMessage *answer = NULL;
	g_autoptr(GError) error = NULL;

	query.protocol = PROTOCOL_VERSION;
	if (connection_open(&connection, doctor->loop, &error))
		answer = connection_ask(&connection, CLIENT_MESSAGE(DOCTOR, doctor, &query),
					ACU__SESSION_MESSAGE__KIND_DIAGNOSIS, &error);
	if (!answer) {
		tell(doctor, PROBLEM, "acud", fix_for(&connection, error), "%s", error->message);
	} else if (connection.daemon == DAEMON_IS_SERVICE) {
		diagnosis = *answer->diagnosis;
		tell_of_service(doctor, &diagnosis);
		check_rights(doctor, diagnosis.rights);
	} else {
		diagnosis = *answer->diagnosis;
		/* It has no more privilege than the program. */
		diagnosis.rights = NULL;
		tell_of_embedded(doctor);
	}

	Acu__Diagnosis *copy = message_copy(&diagnosis.base);
	connection_close(&connection);
	return copy;
}

static int on_finding(void *owner, void *message)
{
	struct doctor *doctor = owner;
	const Acu__Finding *finding = message;

	if (*finding->subject)
		tell(doctor, finding->verdict, finding->subject, finding->fix, "%s", finding->text);
	else
		doctor->has_examiner_finished = true;
	return 0;
}

static void on_examiner_end(void *owner, int error)
{
	(void)error;
	event_base_loopbreak(((struct doctor *)owner)->loop);
}

static void run_examiner(struct doctor *doctor, const Acu__Diagnosis *diagnosis)
{
	static const struct channel_handlers handlers = { &acu__finding__descriptor, on_finding,
							  on_examiner_end };
	g_autoptr(GError) error = NULL;
	GPid pid;
	int fd = daemon_spawn("--examine", &pid, &error);

	if (fd < 0) {
		tell(doctor, PROBLEM, "devices", FIX_INSTALLATION, "not checked: %s",
		     error->message);
		return;
	}

	struct channel *channel = channel_create(doctor->loop, fd, &handlers, doctor);
	channel_send(channel, &diagnosis->base);
	event_base_loopexit(doctor->loop, &(struct timeval){ .tv_sec = EXAMINER_PATIENCE_SECONDS });
	event_base_dispatch(doctor->loop);

	bool hangs = event_base_got_exit(doctor->loop);
	if (hangs)
		kill(pid, SIGKILL);
	if (!doctor->has_examiner_finished)
		tell(doctor, PROBLEM, "devices",
		     "Look for errors of the driver in the kernel's log. The machine may need a "
		     "restart.",
		     "the next check %s",
		     hangs ? "did not end in " STRINGIFY(EXAMINER_PATIENCE_SECONDS) " s"
			   : "crashed");
	channel_destroy(channel);
	daemon_wait(pid);
}

int doctor_run(void)
{
	struct doctor doctor = { .loop = event_base_new() };

	check_sections(&doctor);
	check_agent_path(&doctor);

	auto_message Acu__Diagnosis *diagnosis = check_daemon(&doctor);
	run_examiner(&doctor, diagnosis);
	event_base_free(doctor.loop);
	if (!doctor.problem_count) {
		puts("\nNo problem found.");
		return EXIT_SUCCESS;
	}
	printf("\n%u problem%s found.\n", doctor.problem_count,
	       doctor.problem_count == 1 ? "" : "s");
	return EXIT_FAILURE;
}
