#include "client/run/hosts.h"

#include <fcntl.h>
#include <unistd.h>

#include "client/attach/process.h"
#include "client/base/notice.h"
#include "client/base/signals.h"
#include "client/run/binary_folder.h"
#include "client/run/host_plan.h"
#include "client/run/host_reports.h"
#include "client/run/rank_socket.h"
#include "client/run/recording.h"
#include "client/run/runs.h"
#include "client/run/worker.h"

#define SUSPENSION_CHECK_US 100000

/*
 * For g_free(). The file is there while the first acu is stopped by Ctrl-Z. A rank's own state
 * would not tell another host when the job is resumed, since its worker continues it for a moment.
 */
static char *path_of_suspension(const Acu__HostPlan *plan)
{
	return g_strdup_printf("%.*s-suspended", (int)strlen(plan->report_prefix) - 1,
			       plan->report_prefix);
}

void hosts_on_suspension(void *owner, bool is_suspended)
{
	const Acu__HostPlan *plan = ((struct session *)owner)->host_plan;
	g_autofree char *path = plan ? path_of_suspension(plan) : NULL;

	if (path && !is_suspended)
		unlink(path);
	else if (path && host_reports_exist(plan))
		g_file_set_contents(path, "", 0, NULL);
}

static bool has_stopped_rank(const struct rank_server *server)
{
	for (guint i = 0; i < server->running->len; i++)
		if (process_is_stopped(g_array_index(server->running, pid_t, i)))
			return true;
	return false;
}

static void follow_suspension(int fd, short events, void *data)
{
	struct session *session = data;
	g_autofree char *path = path_of_suspension(session->plan->served);
	bool is_suspended =
		(session->is_suspended || has_stopped_rank(&session->ranks)) && !access(path, F_OK);
	(void)fd, (void)events;

	if (is_suspended != session->is_suspended)
		connection_send(&session->connection,
				CLIENT_MESSAGE(SUSPEND, suspend, is_suspended));
	session->is_suspended = is_suspended;
}

void hosts_plan(struct session *session)
{
	const struct options *options = session->options;
	size_t count = options->command - options->arguments + 1;

	if (options->own_host_only || options->application_only || options->has_other_ranks)
		return;
	session->host_plan = host_plan_create(options->arguments, count, session->plan->settings,
					      options->export_path);
	session->ranks =
		(struct rank_server){ session->grant, .ranks = session->recording.started_ranks };
	if (session->host_plan)
		rank_server_start(&session->ranks, session->loop,
				  rank_socket_listen(session->host_plan, NULL));
}

void hosts_merge(struct session *session, int signal_fd)
{
	auto_message Acu__FilterStats *tally =
		session->host_plan
			? host_reports_merge(&session->recording, session->host_plan, signal_fd)
			: NULL;

	if (tally && session->tally && !session->tally->n_functions) {
		message_free(session->tally);
		session->tally = g_steal_pointer(&tally);
	}
	if (session->options->has_other_ranks || !session_runs_program(session) ||
	    runs_ended_by_acu(session))
		return;
	host_reports_note_missing_ranks(&session->recording, session->host_plan);
	if (host_plan_is_launcher(session->options->command[0]) &&
	    !session->recording.started_ranks->len && !session->recording.next_ids.process)
		recording_note_partial(
			&session->recording,
			"No rank of the job has reached acu. Each host needs acu at the same path, "
			"and the launcher must not be given a task prolog or fork agent of its "
			"own.");
}

int hosts_serve(struct session *session, GError **error)
{
	const Acu__HostPlan *served = session->plan->served;
	Acu__FilterStats none = ACU__FILTER_STATS__INIT;
	int listener = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	if (!freopen("/dev/null", "r", stdin) ||
	    !host_reports_open_own(&session->recording.file, served, error))
		return EXIT_FAILURE;
	recording_begin(&session->recording, session->plan);
	if (!worker_request(session, error))
		worker_go_on_without(session, error);
	/* Nobody reads them from here on. */
	notice_mute(true);

	int signal_fd = signals_capture();
	session->ranks =
		(struct rank_server){ session->grant, .ranks = session->recording.started_ranks };
	rank_server_start(&session->ranks, session->loop, listener);

	struct event *check = event_new(session->loop, -1, EV_PERSIST, follow_suspension, session);
	evtimer_add(check, &(struct timeval){ .tv_usec = SUSPENSION_CHECK_US });

	int interruption = rank_server_wait(&session->ranks, signal_fd);
	event_free(check);
	worker_finish(session, interruption, signal_fd);
	binary_folder_remove(&session->binaries);
	recording_end(&session->recording, 0, session->tally ? session->tally : &none);
	return EXIT_SUCCESS;
}
