#include <fcntl.h>
#include <unistd.h>

#include "client/analysis/profile/launch_reader.h"
#include "client/attach/agents.h"
#include "client/base/exit_status.h"
#include "client/base/notice.h"
#include "client/base/signals.h"
#include "client/cli/filter_options.h"
#include "client/commands/commands.h"
#include "client/run/block.h"
#include "config.h"
#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/support/failure.h"
#include "proto/support/prefixes.h"

/* The Python package puts one of these before all other options. */
#define BLOCK_OPTION "--python-block"
#define PARSE_OPTION "--python-options"
#define COLUMNS_OPTION "--python-columns"
/* The same for the first launch only, which shows that a report and its options are sound. */
#define CHECK_OPTION "--python-check"
/*
 * It comes even before those, with a descriptor that gets the exit status as a line. A program that
 * ignores SIGCHLD cannot learn that from wait().
 */
#define STATUS_OPTION "--python-status="

/* Otherwise a report could become descriptor 2, and take in our notices. */
static void occupy_closed_standard_descriptors(void)
{
	int fd;

	while ((fd = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
		continue;
	if (fd >= 0)
		close(fd);
}

static int read_reports(struct command *command, GError **error)
{
	auto_message Acu__Filter *filter = filter_from_options(command->options, error);
	const struct import_criteria rules = { command->choice.is_explicit ? &command->choice
									   : NULL,
					       command->scope.library, filter };

	if (!filter)
		return EXIT_USAGE;
	if (command->wanted_rows && command->options->imports->len)
		return columns_run(&command->streams, &rules, command->wanted_rows);
	return (command->options->compared->len ? diff_run : import_run)(&command->streams, &rules,
									 error);
}

static int run_with_library(struct command *command, int (*work)(struct command *, GError **),
			    GError **error)
{
	struct section_library library;
	int status = EXIT_FAILURE;

	command->scope =
		(struct metric_scope){ .library = &library, .chip = command->options->chip };
	if (section_library_load(&library, command->options, error))
		status = work(command, error);
	section_library_finish(&library);
	command->scope.library = NULL;
	return status;
}

static int run_command(struct command *command, GError **error)
{
	const struct options *options = command->options;

	if (options->monitor_environment || (options->monitor && *options->command))
		return dispatch_counts_run(options, error);
	/* In a monitored job, the agent would take CUPTI from an acud that we start. */
	g_unsetenv(MONITOR_VARIABLE);
	prefixes_add_own(options->command);
	if (options->status || options->end_session)
		return status_run(options, error);
	if (options->doctor)
		return doctor_run();
	if (options->clock_control == CLOCK_CONTROL_RESET)
		return clock_reset_run(options, error);
	if (options->list_sets || options->list_sections || options->list_metrics ||
	    options->query_metrics)
		return run_with_library(command, listings_run, error);
	if (options->imports->len || options->compared->len)
		return command->choice.is_explicit || options->conditions->len ||
				       section_folders_are_named(options)
			       ? run_with_library(command, read_reports, error)
			       : read_reports(command, error);
	if (options->dry_run)
		return run_with_library(command, dry_run_run, error);
	if (*options->command)
		return options->trace && !options->live
			       ? profile_run(command, error)
			       : run_with_library(command, profile_run, error);
	failure_set(error, "No program to profile was given. See acu --help.");
	return EXIT_USAGE;
}

static int run(struct options *options, int argc, char **argv, bool is_for_python, GError **error)
{
	const char *first = argc > 1 ? argv[1] : "";
	struct command command = { options,
				   .wanted_rows = g_str_equal(first, COLUMNS_OPTION)
							  ? G_MAXUINT
							  : g_str_equal(first, CHECK_OPTION) };
	bool is_block = g_str_equal(first, BLOCK_OPTION);
	bool only_parses = g_str_equal(first, PARSE_OPTION);
	int skipped = is_block || only_parses || command.wanted_rows;

	if (!options_parse(options, argc - skipped, argv + skipped, error) ||
	    (is_block && !block_settle_options(options, error)))
		return EXIT_USAGE;
	if (only_parses)
		return parsed_options_run(options);
	options->is_for_python = is_for_python;
	if (is_block)
		block_leave_parent(options);
	else if (is_for_python)
		signals_end_group_with_parent();
	if (options->help || argc < 2) {
		option_table_print_help();
		return EXIT_SUCCESS;
	}
	if (options->version) {
		puts("acu " ACU_VERSION);
		return EXIT_SUCCESS;
	}

	g_auto(GStrv) attached =
		options->pid ? agents_read_command((pid_t)options->pid, error) : NULL;
	if (options->pid && !(options->command = attached))
		return EXIT_FAILURE;
	streams_init(&command.streams, options);

	int status = choice_init(&command.choice, options, error) ? run_command(&command, error)
								  : EXIT_USAGE;
	choice_finish(&command.choice);
	return streams_finish(&command.streams, error) || status ? status : EXIT_FAILURE;
}

/* Returns -1 if there is none. */
static int take_status_option(int *argc, char ***argv)
{
	if (*argc < 2 || !g_str_has_prefix((*argv)[1], STATUS_OPTION))
		return -1;

	int given = (int)g_ascii_strtoll((*argv)[1] + strlen(STATUS_OPTION), NULL, 10);
	int fd = fcntl(given, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	if (given > STDERR_FILENO)
		close(given);
	(*argv)[1] = (*argv)[0];
	++*argv;
	--*argc;
	return fd;
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	struct options options = { 0 };

	occupy_closed_standard_descriptors();

	int status_fd = take_status_option(&argc, &argv);
	int status = rank_hook_is_asked_for(argc, argv)
			     ? rank_hook_run(argv, &error)
			     : run(&options, argc, argv, status_fd >= 0, &error);
	if (!status && !failure_check_stdout(&error))
		status = EXIT_FAILURE;
	options_finish(&options);
	if (error)
		notice(NOTICE_ERROR, "%s", error->message);
	if (status_fd >= 0)
		dprintf(status_fd, "%d\n", status);
	if (status >= 0)
		return status;
	signals_die_of(-status);
	return 128 - status;
}
