#include "client/run/outcome.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/base/exit_status.h"
#include "client/base/notice.h"
#include "client/cli/filter_options.h"
#include "client/output/results.h"
#include "client/run/explanation.h"
#include "client/run/host_plan.h"
#include "client/run/recording.h"
#include "client/run/runs.h"
#include "client/run/target.h"
#include "proto/support/failure.h"

static bool has_results(const struct session *session)
{
	return recording_has_results(&session->recording, session->plan->settings->trace_kinds);
}

static void explain_lack(const struct session *session)
{
	bool may_have_missed = !session->options->pid &&
			       !host_plan_is_launcher(session->options->command[0]) &&
			       !session->recording.next_ids.process;
	const struct silence silence = { may_have_missed ? session->grant : NULL,
					 runs_wait_status(session) != 0 };

	if (session->options->repeat_for && !session->recording.repetitions)
		notice(NOTICE_WARNING,
		       "The run to warm up did not end well, so nothing was traced.");
	else if (session->plan->settings->trace_kinds)
		explain_empty_trace(session->options, session->plan->settings, silence);
	else
		explain_empty_result(session->options, session->plan->settings->filter, silence,
				     session->tally);
}

void outcome_announce(const struct session *session)
{
	const struct recording *recording = &session->recording;
	const Acu__FilterStats *tally = session->tally;
	int status = runs_wait_status(session);

	if (session->options->is_block)
		notice(NOTICE_PROGRESS, "The block has ended");
	else if (session->options->pid)
		notice(NOTICE_PROGRESS,
		       session->have_agents_ended ? "The work of process %d has ended"
						  : "Process %d runs on without acu",
		       session->target.pid);
	else if (runs_ended_by_acu(session))
		notice(NOTICE_PROGRESS, "Process %d terminated by acu", session->target.pid);
	else if (WIFSIGNALED(status))
		notice(NOTICE_PROGRESS, "Process %d terminated by signal %d (%s)",
		       session->target.pid, WTERMSIG(status), g_strsignal(WTERMSIG(status)));
	else
		notice(NOTICE_PROGRESS, "Process %d terminated with status %d", session->target.pid,
		       WEXITSTATUS(status));

	trace_losses_tell(&recording->dropped,
			  recording->event_counts[ACU__TRACE_KIND__TRACE_KERNEL]);
	if (tally && !has_results(session) && !recording->is_aborted)
		explain_lack(session);
	else if (tally && tally->ran_out_of_time)
		notice(NOTICE_PROGRESS,
		       "The time budget ran out; later launches were not profiled");
	if (recording->file.path && !recording->has_failed && !session->plan->is_preliminary)
		notice(NOTICE_PROGRESS, "Report: %s", recording->file.path);
}

bool outcome_print(const struct session *session, GError **error)
{
	const struct options *options = session->options;
	const struct recording *recording = &session->recording;

	if (session->plan->is_preliminary ||
	    !(options_want_page(options) || options->html_path || options->timeline_path) ||
	    (recording->has_failed && !has_results(session)))
		return true;

	struct report_source source = { .file = fdopen(dup(recording->file.fd), "r"),
					.path = recording->file.path };
	if (!source.file)
		return fail(error, "Cannot read the report back: %s.", g_strerror(errno));

	/* A live report has every launch within its ranges, and the other filters narrow its pages.
	 */
	auto_message Acu__Filter *filter =
		options->live ? filter_from_options(options, NULL) : NULL;
	Acu__Filter by_launch = filter ? *filter : (Acu__Filter)ACU__FILTER__INIT;

	by_launch.n_includes = by_launch.n_excludes = 0;

	bool printed = results_write(
		session->plan->streams,
		&(struct import_criteria){ .filter = filter ? &by_launch : NULL }, &source, 1);
	fclose(source.file);
	return printed;
}

int outcome_exit_status(const struct session *session, bool has_printed)
{
	int status = runs_wait_status(session);

	if (session->recording.is_aborted)
		return EXIT_FAILURE;
	if (session->has_timed_out)
		return EXIT_TIMED_OUT;
	if (status && (session->options->check_exit_code || session->tree.interruption))
		return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
	if (session->options->has_other_ranks)
		return EXIT_SUCCESS;
	if (!has_printed || !session->tally || session->recording.has_failed)
		return EXIT_FAILURE;
	return has_results(session) ? EXIT_SUCCESS : EXIT_NOTHING_PROFILED;
}
