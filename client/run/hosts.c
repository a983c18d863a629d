#include "client/run/hosts.h"

#include <fcntl.h>
#include <unistd.h>

#include "client/base/exit_status.h"
#include "client/base/notice.h"
#include "client/run/binary_folder.h"
#include "client/run/host_plan.h"
#include "client/run/host_reports.h"
#include "client/run/rank_socket.h"
#include "client/run/recording.h"
#include "client/run/runs.h"
#include "client/run/signals.h"
#include "client/run/worker.h"
#include "proto/support/job.h"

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
	recording_begin(&session->recording, session->options->command, session->plan->settings,
			session->plan->selection);
	if (!worker_request(session, error))
		worker_go_on_without(session, error);
	/* Nobody reads them from here on. */
	notice_mute(true);

	int signal_fd = signals_capture();
	session->ranks =
		(struct rank_server){ session->grant, .ranks = session->recording.started_ranks };
	rank_server_start(&session->ranks, session->loop, listener);
	worker_finish(session, rank_server_wait(&session->ranks, signal_fd), signal_fd);
	binary_folder_remove(&session->binaries);
	recording_end(&session->recording, 0, session->tally ? session->tally : &none);
	return EXIT_SUCCESS;
}
