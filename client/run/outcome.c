#include "client/run/outcome.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/base/exit_status.h"
#include "client/base/notice.h"
#include "client/cli/job.h"
#include "client/output/results.h"
#include "client/run/explanation.h"
#include "proto/support/failure.h"

static bool has_results(const struct outcome *outcome)
{
	return outcome->recording->kernel_count ||
	       event_counts_total(&outcome->recording->event_counts,
				  outcome->settings->trace_kinds);
}

static void explain_lack(const struct outcome *outcome)
{
	if (outcome->options->repeat_for && !outcome->recording->repetitions)
		notice(NOTICE_WARNING,
		       "The run to warm up did not end well, so nothing was traced.");
	else if (outcome->settings->trace_kinds)
		explain_empty_trace(outcome->options, outcome->settings, outcome->grant);
	else
		explain_empty_result(outcome->options, outcome->settings->filter, outcome->grant,
				     outcome->tally);
}

void outcome_announce(const struct outcome *outcome)
{
	const struct recording *recording = outcome->recording;
	const Acu__FilterStats *tally = outcome->tally;
	int status = outcome->wait_status;

	if (outcome->was_killed_by_us)
		notice(NOTICE_PROGRESS, "Process %d terminated by acu", outcome->pid);
	else if (WIFSIGNALED(status))
		notice(NOTICE_PROGRESS, "Process %d terminated by signal %d (%s)", outcome->pid,
		       WTERMSIG(status), g_strsignal(WTERMSIG(status)));
	else
		notice(NOTICE_PROGRESS, "Process %d terminated with status %d", outcome->pid,
		       WEXITSTATUS(status));

	event_counts_tell_of_losses(&recording->event_counts);
	if (tally && !has_results(outcome) && !recording->is_aborted)
		explain_lack(outcome);
	else if (tally && tally->ran_out_of_time)
		notice(NOTICE_PROGRESS,
		       "The time budget ran out; later launches were not profiled");
	if (recording->file.path && !recording->has_failed && !outcome->is_preliminary)
		notice(NOTICE_PROGRESS, "Report: %s", recording->file.path);
}

bool outcome_print_results(const struct outcome *outcome, struct streams *streams, GError **error)
{
	const struct options *options = outcome->options;
	const struct recording *recording = outcome->recording;

	if (outcome->is_preliminary ||
	    !(options_want_page(options) || options->html_path || options->timeline_path) ||
	    (recording->has_failed && !has_results(outcome)))
		return true;

	struct report_source source = { .file = fdopen(dup(recording->file.fd), "r") };
	if (!source.file)
		return fail(error, "Cannot read the report back: %s.", g_strerror(errno));

	bool printed = results_write(streams, &(struct import_criteria){ 0 }, &source, 1);
	fclose(source.file);
	return printed;
}

int outcome_exit_status(const struct outcome *outcome, bool has_printed)
{
	int status = outcome->wait_status;

	if (outcome->recording->is_aborted)
		return EXIT_FAILURE;
	if (status && (outcome->options->check_exit_code || outcome->interruption))
		return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
	if (job_has_other_ranks() && !outcome->is_preliminary)
		return EXIT_SUCCESS;
	if (!has_printed || !outcome->tally || outcome->recording->has_failed)
		return EXIT_FAILURE;
	return has_results(outcome) ? EXIT_SUCCESS : EXIT_NOTHING_PROFILED;
}
