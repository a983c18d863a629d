#include "client/session/profile.h"

#include <errno.h>
#include <sys/wait.h>

#include "client/exit_status.h"
#include "client/notice.h"
#include "client/session/connection.h"
#include "client/session/outcome.h"
#include "client/session/settings.h"
#include "client/session/signals.h"
#include "client/session/supervisor.h"
#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/support/failure.h"

struct profile {
	const struct options *options;
	const struct selection *selection;
	struct streams *streams;
	Acu__Settings *settings;
	struct event_base *loop;
	struct connection connection;
	Acu__SessionGrant *grant;
	struct target target;
	struct recording recording;
	struct supervisor supervisor;
};

/* Every record is in the file by now, and the agent is still waiting to hear so. */
static void kill_if_complete(struct profile *profile)
{
	uint64_t count = profile->settings->filter->count;

	if (!count || profile->recording.kernel_count < count || !profile->options->kill ||
	    profile->supervisor.is_killing || profile->supervisor.is_done)
		return;
	notice(NOTICE_PROGRESS,
	       "The launch count is reached, so acu kills the program (--kill no lets it finish)");
	supervisor_kill(&profile->supervisor);
}

static void pass_barrier(struct profile *profile, uint64_t token)
{
	kill_if_complete(profile);
	connection_send(&profile->connection, &(Acu__ClientMessage)MESSAGE_WITH(
						      ACU__CLIENT_MESSAGE, STORED, stored, token));
}

static int on_message(void *owner, const Acu__SessionMessage *message)
{
	struct profile *profile = owner;

	if (message->kind_case == ACU__SESSION_MESSAGE__KIND_RECORD)
		recording_add(&profile->recording, message->record);
	else if (message->kind_case == ACU__SESSION_MESSAGE__KIND_PROGRESS)
		notice(NOTICE_PROGRESS, "%s", message->progress);
	else
		pass_barrier(profile, message->barrier);
	/* Hanging up ends the session, and the target runs on at full speed. */
	return profile->recording.has_failed ? -EIO : 0;
}

static void on_loss(void *owner)
{
	struct profile *profile = owner;

	if (!profile->recording.has_failed)
		notice(NOTICE_ERROR,
		       "acud has ended unexpectedly. The program goes on unprofiled.");
}

static bool request_session(struct profile *profile, const struct section_library *library,
			    GError **error)
{
	const struct metric_list *metrics = &profile->selection->all;
	g_autoptr(GPtrArray) required = g_ptr_array_new();
	Acu__SessionRequest request = ACU__SESSION_REQUEST__INIT;

	request.protocol = PROTOCOL_VERSION;
	request.settings = profile->settings;
	for (guint i = 0; i < metrics->names->len; i++)
		if (!g_ptr_array_find_with_equal_func(metrics->optional, metrics->names->pdata[i],
						      g_str_equal, NULL))
			g_ptr_array_add(required, metrics->names->pdata[i]);
	request.n_metrics = required->len;
	request.metrics = (char **)required->pdata;
	request.n_optional_metrics = metrics->optional->len;
	request.optional_metrics = (char **)metrics->optional->pdata;
	request.n_definitions = library->definitions.list->len;
	request.definitions = (Acu__MetricDefinition **)library->definitions.list->pdata;

	if (!connection_open(&profile->connection, profile->loop, error))
		return false;

	const Acu__SessionMessage *answer = connection_ask(
		&profile->connection,
		&(Acu__ClientMessage)MESSAGE_WITH(ACU__CLIENT_MESSAGE, REQUEST, request, &request),
		ACU__SESSION_MESSAGE__KIND_GRANT, error);
	profile->grant = answer ? message_copy(&answer->grant->base) : NULL;
	return answer != NULL;
}

static bool claim_files(struct profile *profile, GError **error)
{
	const struct options *options = profile->options;
	const struct output_request report = { options->export_path, true, options->force_overwrite,
					       profile->target.pid };
	struct output_file *file = &profile->recording.file;

	return (report.name ? output_file_open(file, &report, error)
			    : output_file_open_nameless(file, error)) &&
	       streams_claim(profile->streams, profile->target.pid, error) &&
	       output_file_check_distinct(file, &profile->streams->csv_file, error) &&
	       output_file_check_distinct(file, &profile->streams->log_file, error);
}

/* Returns 0 once the target runs, or else an exit status. */
static int start_target(struct profile *profile, GError **error)
{
	char **command = profile->options->command;

	if (!target_fork(&profile->target, command, profile->grant,
			 profile->options->target_processes == TARGET_PROCESSES_APPLICATION_ONLY,
			 error) ||
	    !claim_files(profile, error))
		return EXIT_FAILURE;

	int status = target_release(&profile->target, error);
	if (!status) {
		streams_begin(profile->streams);
		recording_begin(&profile->recording, command, profile->settings,
				profile->selection);
	}
	return status;
}

/* Returns the worker's tally for message_free(), or NULL if it has gone. */
static Acu__Tally *finish_session(struct profile *profile)
{
	Acu__Empty empty = ACU__EMPTY__INIT;
	g_autoptr(GError) error = NULL;
	const Acu__SessionMessage *answer = NULL;

	if (profile->connection.channel)
		answer = connection_ask(&profile->connection,
					&(Acu__ClientMessage)MESSAGE_WITH(ACU__CLIENT_MESSAGE,
									  FINISH, finish, &empty),
					ACU__SESSION_MESSAGE__KIND_FINISHED, &error);
	if (error && !profile->recording.has_failed)
		notice(NOTICE_ERROR, "%s", error->message);
	if (!answer)
		recording_note_partial(&profile->recording, "Profiling ended early, with acud.");
	return answer ? message_copy(&answer->finished->base) : NULL;
}

static struct outcome see_through(struct profile *profile, int signal_fd)
{
	const struct supervisor *supervisor = &profile->supervisor;
	const struct target *target = &profile->target;

	supervisor_run(&profile->supervisor, profile->loop, signal_fd);

	bool was_killed = supervisor->is_killing && WIFSIGNALED(target->wait_status) &&
			  WTERMSIG(target->wait_status) == SIGKILL;
	const struct outcome outcome = { profile->options,
					 profile->settings,
					 profile->grant,
					 &profile->recording,
					 finish_session(profile),
					 target->pid,
					 was_killed ? 0 : target->wait_status,
					 was_killed,
					 supervisor->interruption };
	if (outcome.interruption) {
		g_autofree char *text =
			g_strdup_printf("acu was interrupted by signal %d (%s).",
					outcome.interruption, g_strsignal(outcome.interruption));

		recording_note_partial(&profile->recording, text);
	}
	recording_end(&profile->recording, outcome.wait_status);
	outcome_announce(&outcome);
	return outcome;
}

static int run_target(struct profile *profile, GError **error)
{
	struct outcome outcome = { 0 };
	int signal_fd = signals_capture();

	if (signal_fd < 0) {
		failure_set(error, "Cannot watch for signals: %s.", g_strerror(errno));
		return EXIT_FAILURE;
	}
	profile->supervisor =
		(struct supervisor){ .target = &profile->target,
				     .daemon = profile->connection.daemon,
				     .waits_for_all = profile->options->wait_for == WAIT_FOR_ALL };

	int status = start_target(profile, error);
	if (!status)
		outcome = see_through(profile, signal_fd);
	/* A child that is still held has a copy of the connection. */
	target_finish(&profile->target);
	connection_close(&profile->connection);
	signals_release(signal_fd);
	if (!status)
		status = outcome_exit_status(
			&outcome, outcome_print_results(&outcome, profile->streams->page, error));
	message_free(outcome.tally);
	return status;
}

int profile_run(const struct options *options, const struct section_library *library,
		const struct selection *selection, struct streams *streams, GError **error)
{
	Acu__Settings *settings = settings_from_options(options, error);

	if (!settings)
		return EXIT_USAGE;

	struct profile profile = {
		.options = options,
		.selection = selection,
		.streams = streams,
		.settings = settings,
		.loop = event_base_new(),
		.connection = { .on_message = on_message, .on_loss = on_loss, .owner = &profile },
		.recording.file = OUTPUT_FILE_NONE,
	};
	int status = target_find(&profile.target, options->command[0], error);

	if (!status)
		status = request_session(&profile, library, error) ? run_target(&profile, error)
								   : EXIT_FAILURE;
	target_finish(&profile.target);
	connection_close(&profile.connection);
	output_file_close(&profile.recording.file);
	message_free(profile.grant);
	message_free(settings);
	event_base_free(profile.loop);
	return status;
}
