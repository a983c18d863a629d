#include "client/session/profile.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/exit_status.h"
#include "client/notice.h"
#include "client/pages/printout.h"
#include "client/session/connection.h"
#include "client/session/recording.h"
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
	bool has_lost_daemon;
};

static int on_message(void *owner, const Acu__SessionMessage *message)
{
	struct profile *profile = owner;

	if (message->kind_case == ACU__SESSION_MESSAGE__KIND_RECORD)
		recording_add(&profile->recording, message->record);
	else if (message->kind_case == ACU__SESSION_MESSAGE__KIND_PROGRESS)
		notice(NOTICE_PROGRESS, "%s", message->progress);
	else
		connection_send(&profile->connection,
				&(Acu__ClientMessage)MESSAGE_WITH(ACU__CLIENT_MESSAGE, STORED,
								  stored, message->barrier));
	/* Hanging up ends the session, and the target runs on at full speed. */
	return profile->recording.has_failed ? -EIO : 0;
}

static void on_loss(void *owner)
{
	struct profile *profile = owner;

	if (profile->recording.has_failed)
		return;
	notice(NOTICE_ERROR, "acud has ended unexpectedly. The program goes on unprofiled.");
	profile->has_lost_daemon = true;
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

	return (report.name ? output_file_open(&profile->recording.file, &report, error)
			    : output_file_open_nameless(&profile->recording.file, error)) &&
	       streams_claim(profile->streams, profile->target.pid, error);
}

/* Returns 0 once the target runs, or else an exit status. */
static int start_target(struct profile *profile, GError **error)
{
	char **command = profile->options->command;

	if (!target_fork(&profile->target, command, profile->grant, error) ||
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

static void finish_session(struct profile *profile, int interruption)
{
	Acu__Empty empty = ACU__EMPTY__INIT;
	g_autoptr(GError) error = NULL;

	if (profile->connection.channel &&
	    !connection_ask(
		    &profile->connection,
		    &(Acu__ClientMessage)MESSAGE_WITH(ACU__CLIENT_MESSAGE, FINISH, finish, &empty),
		    ACU__SESSION_MESSAGE__KIND_FINISHED, &error) &&
	    !profile->recording.has_failed) {
		notice(NOTICE_ERROR, "%s", error->message);
		profile->has_lost_daemon = true;
	}
	if (profile->has_lost_daemon)
		recording_note_partial(&profile->recording, "Profiling ended early, with acud.");
	if (interruption) {
		g_autofree char *text = g_strdup_printf("acu was interrupted by signal %d (%s).",
							interruption, g_strsignal(interruption));

		recording_note_partial(&profile->recording, text);
	}
	recording_end(&profile->recording, profile->target.wait_status);
}

static void announce_end(const struct profile *profile)
{
	const struct recording *recording = &profile->recording;
	int status = profile->target.wait_status;

	if (WIFSIGNALED(status))
		notice(NOTICE_PROGRESS, "Process %d terminated by signal %d (%s)",
		       profile->target.pid, WTERMSIG(status), g_strsignal(WTERMSIG(status)));
	else
		notice(NOTICE_PROGRESS, "Process %d terminated with status %d", profile->target.pid,
		       WEXITSTATUS(status));
	if (!recording->kernel_count && !recording->has_failed) {
		notice(NOTICE_WARNING, "No launch was profiled.");
		for (size_t i = 0; i < profile->grant->n_unusable; i++)
			notice(NOTICE_WARNING, "Not available here: %s.",
			       profile->grant->unusable[i]);
	}
	if (recording->file.path && !recording->has_failed)
		notice(NOTICE_PROGRESS, "Report: %s", recording->file.path);
}

static bool print_results(const struct profile *profile, GError **error)
{
	const struct options *options = profile->options;
	bool is_for_programs = options->csv || options->csv_path || options->json;

	if (!is_for_programs && options->export_path && options->page == PAGE_UNSET &&
	    !options->summary)
		return true;

	struct report_source source = { .file = fdopen(dup(profile->recording.file.fd), "r") };
	if (!source.file)
		return fail(error, "Cannot read the report back: %s.", g_strerror(errno));

	bool printed = printout_run(profile->streams->page, options, &(struct narrowing_rules){ 0 },
				    &source, 1);
	fclose(source.file);
	return printed;
}

static int run_target(struct profile *profile, GError **error)
{
	struct supervisor supervisor = { .target = &profile->target,
					 .daemon = profile->connection.daemon };
	int signal_fd = signals_capture();
	int status = signal_fd < 0 ? EXIT_FAILURE : start_target(profile, error);

	if (signal_fd < 0) {
		failure_set(error, "Cannot watch for signals: %s.", g_strerror(errno));
		return status;
	}
	if (!status) {
		supervisor_run(&supervisor, profile->loop, signal_fd);
		finish_session(profile, supervisor.interruption);
		announce_end(profile);
	}
	/* A child that is still held has a copy of the connection. */
	target_finish(&profile->target);
	connection_close(&profile->connection);
	signals_release(signal_fd);
	if (status)
		return status;

	bool has_results = !profile->recording.has_failed || profile->recording.kernel_count;
	bool succeeded = has_results && print_results(profile, error) &&
			 !profile->recording.has_failed && !profile->has_lost_daemon;
	status = profile->target.wait_status;
	if (WIFSIGNALED(status))
		return -WTERMSIG(status);
	return WEXITSTATUS(status) || succeeded ? WEXITSTATUS(status) : EXIT_FAILURE;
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
