#include "client/session/outcome.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/exit_status.h"
#include "client/filters/explanation.h"
#include "client/notice.h"
#include "client/results.h"
#include "proto/support/failure.h"

void outcome_announce(const struct outcome *outcome)
{
	const struct recording *recording = outcome->recording;
	const Acu__Tally *tally = outcome->tally;
	int status = outcome->wait_status;

	if (outcome->was_killed_by_us)
		notice(NOTICE_PROGRESS, "Process %d terminated by acu", outcome->pid);
	else if (WIFSIGNALED(status))
		notice(NOTICE_PROGRESS, "Process %d terminated by signal %d (%s)", outcome->pid,
		       WTERMSIG(status), g_strsignal(WTERMSIG(status)));
	else
		notice(NOTICE_PROGRESS, "Process %d terminated with status %d", outcome->pid,
		       WEXITSTATUS(status));

	if (tally && !recording->kernel_count && !recording->is_aborted)
		explain_empty_result(outcome->options, outcome->settings->filter, outcome->grant,
				     tally);
	else if (tally && tally->ran_out_of_time)
		notice(NOTICE_PROGRESS,
		       "The time budget ran out; later launches were not profiled");
	if (recording->file.path && !recording->has_failed)
		notice(NOTICE_PROGRESS, "Report: %s", recording->file.path);
}

bool outcome_print_results(const struct outcome *outcome, struct streams *streams, GError **error)
{
	const struct options *options = outcome->options;
	const struct recording *recording = outcome->recording;

	if (!(options_want_page(options) || options->html_path) ||
	    (recording->has_failed && !recording->kernel_count))
		return true;

	struct report_source source = { .file = fdopen(dup(recording->file.fd), "r") };
	if (!source.file)
		return fail(error, "Cannot read the report back: %s.", g_strerror(errno));

	bool printed = results_write(streams, &(struct narrowing_rules){ 0 }, &source, 1);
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
	if (!has_printed || !outcome->tally || outcome->recording->has_failed)
		return EXIT_FAILURE;
	return outcome->recording->kernel_count ? EXIT_SUCCESS : EXIT_NOTHING_PROFILED;
}
