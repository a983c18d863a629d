#include <fcntl.h>
#include <unistd.h>

#include "client/base/exit_status.h"
#include "client/base/notice.h"
#include "client/cli/conflicts.h"
#include "client/cli/filter_options.h"
#include "client/cli/help.h"
#include "client/commands/clock_reset.h"
#include "client/commands/diff.h"
#include "client/commands/dispatch_counts.h"
#include "client/commands/doctor.h"
#include "client/commands/dry_run.h"
#include "client/commands/import.h"
#include "client/commands/listings.h"
#include "client/commands/status.h"
#include "client/commands/top.h"
#include "client/run/session.h"
#include "client/run/signals.h"
#include "config.h"
#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/support/failure.h"

/* What every job starts from. */
struct job {
	const struct options *options;
	struct streams streams;
	struct choice choice;
	/* Its library is NULL for an import that needs none. */
	struct metric_scope scope;
};

/* Otherwise a report could become descriptor 2, and take in our notices. */
static void occupy_closed_standard_descriptors(void)
{
	int fd;

	while ((fd = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
		continue;
	if (fd >= 0)
		close(fd);
}

static int read_reports(struct job *job, GError **error)
{
	Acu__Filter *filter = filter_from_options(job->options, error);
	const struct import_criteria rules = { job->choice.is_explicit ? &job->choice : NULL,
					       job->scope.library, filter };
	int status = EXIT_USAGE;

	if (filter && job->options->compared->len)
		status = diff_run(&job->streams, &rules, error);
	else if (filter)
		status = import_run(&job->streams, &rules, error);
	message_free(filter);
	return status;
}

static int list(struct job *job, GError **error)
{
	g_autoptr(GString) text = g_string_new(NULL);

	if (!listings_append(text, job->options, &job->choice, &job->scope, error))
		return EXIT_USAGE;
	if (!streams_claim(&job->streams, getpid(), error))
		return EXIT_FAILURE;
	streams_begin(&job->streams);
	fputs(text->str, job->streams.page);
	return EXIT_SUCCESS;
}

/* Leaves alone the files that the options name: they are for the real run. */
static int dry_run(struct job *job, GError **error)
{
	g_autoptr(GString) text = g_string_new(NULL);
	struct selection selection;
	int status = EXIT_USAGE;

	if (selection_make(&selection, &job->choice, &job->scope, error))
		status = dry_run_append(text, job->options, job->scope.library, &selection, error);
	selection_finish(&selection);
	if (!status)
		fputs(text->str, stdout);
	return status;
}

static int profile(struct job *job, GError **error)
{
	struct selection selection;
	int status = EXIT_USAGE;

	if (selection_make(&selection, &job->choice, &job->scope, error))
		status = job->options->top_count ? top_run(job->options, job->scope.library,
							   &selection, &job->streams, error)
						 : session_run(job->options, job->scope.library,
							       &selection, &job->streams, error);
	selection_finish(&selection);
	return status;
}

static int trace(struct job *job, GError **error)
{
	trace_warn_of_ignored(job->options);
	return session_run(job->options, NULL, NULL, &job->streams, error);
}

static int run_with_library(struct job *job, int (*work)(struct job *, GError **), GError **error)
{
	struct section_library library;
	int status = EXIT_FAILURE;

	job->scope = (struct metric_scope){ .library = &library, .chip = job->options->chip };
	if (section_library_load(&library, job->options, error))
		status = work(job, error);
	section_library_finish(&library);
	job->scope.library = NULL;
	return status;
}

static int run_job(struct job *job, GError **error)
{
	const struct options *options = job->options;

	if (options->monitor_environment || (options->monitor && *options->command))
		return dispatch_counts_run(options, error);
	/* In a monitored job, the agent would take CUPTI from an acud that we start. */
	g_unsetenv(MONITOR_VARIABLE);
	if (options->status)
		return status_run(options, error);
	if (options->doctor)
		return doctor_run();
	if (options->clock_control == CLOCK_CONTROL_RESET)
		return clock_reset_run(options, error);
	if (listings_are_wanted(options))
		return run_with_library(job, list, error);
	if (options->imports->len || options->compared->len)
		return job->choice.is_explicit || section_folders_are_named(options)
			       ? run_with_library(job, read_reports, error)
			       : read_reports(job, error);
	if (options->dry_run)
		return run_with_library(job, dry_run, error);
	if (*options->command)
		return options->trace ? trace(job, error) : run_with_library(job, profile, error);
	failure_set(error, "No program to profile was given. See acu --help.");
	return EXIT_USAGE;
}

static int run(const struct options *options, int argc, GError **error)
{
	struct job job = { .options = options };

	if (options->help || argc < 2) {
		help_print();
		return EXIT_SUCCESS;
	}
	if (options->version) {
		puts("acu " ACU_VERSION);
		return EXIT_SUCCESS;
	}
	streams_init(&job.streams, options);

	int status = choice_init(&job.choice, options, error) ? run_job(&job, error) : EXIT_USAGE;
	choice_finish(&job.choice);
	return streams_finish(&job.streams, error) || status ? status : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	struct options options;

	occupy_closed_standard_descriptors();

	int status = options_parse(&options, argc, argv, &error) ? run(&options, argc, &error)
								 : EXIT_USAGE;
	options_finish(&options);
	if (error)
		notice(NOTICE_ERROR, "%s", error->message);
	if (status >= 0)
		return status;
	signals_die_of(-status);
	return 128 - status;
}
