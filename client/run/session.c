#include "client/run/session.h"

#include <errno.h>
#include <sys/wait.h>

#include "client/base/exit_status.h"
#include "client/base/notice.h"
#include "client/cli/filter_options.h"
#include "client/cli/job.h"
#include "client/connection/connection.h"
#include "client/run/binary_folder.h"
#include "client/run/decoding.h"
#include "client/run/input.h"
#include "client/run/outcome.h"
#include "client/run/request.h"
#include "client/run/settings.h"
#include "client/run/signals.h"
#include "client/run/supervisor.h"
#include "proto/message.h"
#include "proto/replay_mode.h"
#include "proto/support/clock.h"
#include "proto/support/failure.h"

struct profile {
	const struct options *options;
	const struct section_library *library;
	const struct selection *selection;
	struct streams *streams;
	bool is_preliminary;
	Acu__Settings *settings;
	struct event_base *loop;
	struct connection connection;
	Acu__SessionGrant *grant;
	struct target target;
	struct recording recording;
	struct supervisor supervisor;
	struct input input;
	struct binary_folder binaries;
	/* Of the program, from 1. */
	unsigned run;
	/* Of --repeat-for, and when that is over. */
	uint64_t repeat_ms;
	int64_t repeat_end_ns;
};

/* acud has every launch by now, and the agent is still waiting to hear so. */
static void kill_if_complete(struct profile *profile, uint64_t launch_count)
{
	uint64_t count = profile->settings->filter->count;

	if (!count || launch_count < count || !profile->options->kill ||
	    profile->supervisor.is_killing || profile->supervisor.is_done)
		return;
	if (profile->run == 1)
		notice(NOTICE_PROGRESS, "The launch count is reached, so acu kills the program "
					"(--kill no lets it finish)");
	supervisor_kill(&profile->supervisor);
}

static void pass_barrier(struct profile *profile, const Acu__Barrier *barrier)
{
	kill_if_complete(profile, barrier->launch_count);
	notice_catch_up();
	connection_send(&profile->connection,
			&(Acu__ClientMessage)MESSAGE_WITH(ACU__CLIENT_MESSAGE, STORED, stored,
							  barrier->token));
}

static void abort_session(struct profile *profile, const char *why)
{
	recording_abort(&profile->recording, why);
	if (!profile->supervisor.is_done)
		supervisor_kill(&profile->supervisor);
}

/* Every repetition would say the same. */
static void show_progress(const struct profile *profile, const char *text)
{
	if (profile->recording.repetitions <= 1)
		notice(NOTICE_PROGRESS, "%s", text);
}

static int on_message(void *owner, const Acu__SessionMessage *message)
{
	struct profile *profile = owner;

	if (message->kind_case == ACU__SESSION_MESSAGE__KIND_RECORD)
		recording_add(&profile->recording, message->record);
	else if (message->kind_case == ACU__SESSION_MESSAGE__KIND_PROGRESS)
		show_progress(profile, message->progress);
	else if (message->kind_case == ACU__SESSION_MESSAGE__KIND_ABORT)
		abort_session(profile, message->abort);
	else
		pass_barrier(profile, message->barrier);
	/* Hanging up ends the session, and the target runs on at full speed. */
	return profile->recording.has_failed ? -EIO : 0;
}

static void on_loss(void *owner)
{
	struct profile *profile = owner;

	if (!profile->recording.has_failed)
		notice(NOTICE_ERROR, "acud has ended %s. The program goes on unprofiled.",
		       profile->connection.is_dismissed ? "the session" : "unexpectedly");
}

static bool request_session(struct profile *profile, GError **error)
{
	if (!connection_open(&profile->connection, profile->loop, error))
		return false;

	Acu__SessionRequest *request =
		request_make(profile->settings, profile->selection, profile->library);
	request_name_command(request, profile->options->command);
	if (profile->settings->count_instructions || profile->settings->sample_warps)
		binary_folder_create(&profile->binaries);
	if (profile->binaries.path)
		request->binary_folder = strdup(profile->binaries.path);

	const Acu__SessionMessage *answer = connection_ask(
		&profile->connection,
		&(Acu__ClientMessage)MESSAGE_WITH(ACU__CLIENT_MESSAGE, REQUEST, request, request),
		ACU__SESSION_MESSAGE__KIND_GRANT, error);
	message_free(request);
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
	       streams_check_distinct(profile->streams, file, error);
}

static bool fork_target(struct profile *profile, GError **error)
{
	const struct options *options = profile->options;
	/* It gets no agent. */
	bool is_warm_up = profile->repeat_ms && !profile->run;

	profile->run++;
	return target_fork(&profile->target, options->command,
			   is_warm_up ? &(Acu__SessionGrant)ACU__SESSION_GRANT__INIT
				      : profile->grant,
			   options->target_processes == TARGET_PROCESSES_APPLICATION_ONLY, error);
}

/* Returns 0 once the target runs, or else an exit status. */
static int start_target(struct profile *profile, GError **error)
{
	bool has_files = profile->recording.file.fd >= 0;

	input_mark(&profile->input);
	if (!fork_target(profile, error) || !(has_files || claim_files(profile, error)))
		return EXIT_FAILURE;

	notice_catch_up();

	int status = target_release(&profile->target, error);
	if (!status) {
		if (!has_files)
			streams_begin(profile->streams);
		if (profile->repeat_ms)
			notice(NOTICE_PROGRESS, "Running the program once to warm up");
		if (replay_mode_reruns(profile->settings->replay_mode))
			notice(NOTICE_PROGRESS, "Run 1");
		recording_begin(&profile->recording, profile->options->command, profile->settings,
				profile->selection);
	}
	return status;
}

/* For the questions that follow a run. NULL if the worker has gone. */
static const Acu__SessionMessage *ask_worker(struct profile *profile, Acu__ClientMessage question,
					     Acu__SessionMessage__KindCase expected)
{
	g_autoptr(GError) error = NULL;
	const Acu__SessionMessage *answer = NULL;

	if (profile->connection.channel)
		answer = connection_ask(&profile->connection, &question, expected, &error);
	if (error && !profile->recording.has_failed)
		notice(NOTICE_ERROR, "%s", error->message);
	return answer;
}

/* Returns the worker's tally for message_free(), or NULL if it has gone. */
static Acu__FilterStats *finish_session(struct profile *profile)
{
	Acu__Empty empty = ACU__EMPTY__INIT;
	const Acu__SessionMessage *answer = ask_worker(
		profile,
		(Acu__ClientMessage)MESSAGE_WITH(ACU__CLIENT_MESSAGE, FINISH, finish, &empty),
		ACU__SESSION_MESSAGE__KIND_FINISHED);

	if (!answer)
		recording_note_partial(&profile->recording, "Profiling ended early, with acud.");
	return answer ? message_copy(&answer->finished->base) : NULL;
}

static bool was_killed_by_us(const struct profile *profile)
{
	int status = profile->target.wait_status;

	return profile->supervisor.is_killing && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
}

static bool has_run_well(const struct profile *profile)
{
	int status = profile->target.wait_status;

	if (profile->supervisor.interruption || profile->recording.is_aborted)
		return false;
	return !status || was_killed_by_us(profile) ||
	       (WIFEXITED(status) && !profile->options->check_exit_code);
}

static bool run_again(struct profile *profile)
{
	g_autoptr(GError) error = NULL;

	notice_catch_up();
	input_rewind(&profile->input);
	profile->target.wait_status = 0;
	if (fork_target(profile, &error) && !target_release(&profile->target, &error))
		return true;
	recording_abort(&profile->recording, error->message);
	return false;
}

static bool start_repetition(struct profile *profile, int signal_fd)
{
	if (profile->run == 1) {
		profile->repeat_end_ns = clock_now_ns() + (int64_t)profile->repeat_ms * NS_PER_MS;
		g_clear_pointer(&profile->target.environment, g_strfreev);
	} else if (clock_now_ns() >= profile->repeat_end_ns) {
		return false;
	}
	if (!profile->connection.channel || !supervisor_restart(&profile->supervisor, signal_fd) ||
	    !run_again(profile))
		return false;
	profile->recording.repetitions++;
	return true;
}

static bool start_replay(struct profile *profile, int signal_fd)
{
	Acu__Empty empty = ACU__EMPTY__INIT;
	const Acu__SessionMessage *answer = ask_worker(
		profile,
		(Acu__ClientMessage)MESSAGE_WITH(ACU__CLIENT_MESSAGE, END_RUN, end_run, &empty),
		ACU__SESSION_MESSAGE__KIND_RUNS);

	if (!answer || profile->run >= answer->runs || profile->recording.is_aborted ||
	    !supervisor_restart(&profile->supervisor, signal_fd))
		return false;
	notice(NOTICE_PROGRESS, "Run %u of %u", profile->run + 1, answer->runs);
	return run_again(profile);
}

/* Returns true once the target runs again. */
static bool start_next_run(struct profile *profile, int signal_fd)
{
	if (!has_run_well(profile))
		return false;
	if (profile->repeat_ms)
		return start_repetition(profile, signal_fd);
	return replay_mode_reruns(profile->settings->replay_mode) &&
	       start_replay(profile, signal_fd);
}

static struct outcome see_through(struct profile *profile, int signal_fd)
{
	const struct supervisor *supervisor = &profile->supervisor;
	const struct target *target = &profile->target;

	do
		supervisor_run(&profile->supervisor, profile->loop, signal_fd);
	while (start_next_run(profile, signal_fd));

	bool was_killed = was_killed_by_us(profile);
	const struct outcome outcome = { profile->options,
					 profile->settings,
					 profile->grant,
					 &profile->recording,
					 finish_session(profile),
					 target->pid,
					 was_killed ? 0 : target->wait_status,
					 was_killed,
					 supervisor->interruption,
					 profile->is_preliminary };
	if (outcome.interruption) {
		g_autofree char *text =
			g_strdup_printf("acu was interrupted by signal %d (%s).",
					outcome.interruption, g_strsignal(outcome.interruption));

		recording_note_partial(&profile->recording, text);
	}
	/* The device and its clocks are free for others meanwhile. */
	connection_close(&profile->connection);
	decoding_run(&profile->recording, profile->binaries.path, profile->options->import_source,
		     signal_fd);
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
	notice_begin_queueing();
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
	/* A signal may end acu from here on. */
	binary_folder_remove(&profile->binaries);
	signals_release(signal_fd);
	if (!profile->is_preliminary)
		notice_end_queueing();
	if (!status)
		status = outcome_exit_status(
			&outcome, outcome_print_results(&outcome, profile->streams, error));
	message_free(outcome.tally);
	return status;
}

/* For a rank without a session, as on a node that has no device. Returns only if it fails. */
static int run_unprofiled(struct profile *profile, GError **error)
{
	g_auto(GStrv) environment = g_get_environ();

	connection_close(&profile->connection);
	notice(NOTICE_ERROR, "%s", (*error)->message);
	notice(NOTICE_WARNING, "This rank runs unprofiled, so that its job goes on.");
	notice_end_queueing();
	g_clear_error(error);
	return target_become(profile->options->command, environment, error);
}

static int run_in_session(struct profile *profile, GError **error)
{
	if (request_session(profile, error))
		return run_target(profile, error);
	binary_folder_remove(&profile->binaries);
	return job_has_other_ranks() ? run_unprofiled(profile, error) : EXIT_FAILURE;
}

int profile_run_plan(const struct profile_plan *plan, GError **error)
{
	struct profile profile = {
		.options = plan->options,
		.library = plan->library,
		.selection = plan->selection,
		.streams = plan->streams,
		.is_preliminary = plan->is_preliminary,
		.settings = plan->settings,
		.connection = { .on_message = on_message, .on_loss = on_loss, .owner = &profile },
		.recording = { .file = *plan->report, .standing = plan->standing },
	};

	if (!seconds_from_option("--repeat-for", plan->options->repeat_for, &profile.repeat_ms,
				 error))
		return EXIT_USAGE;
	profile.loop = event_base_new();
	used_code_init(&profile.recording.used_code);

	int status = target_find(&profile.target, plan->options->command[0], error);
	if (!status)
		status = run_in_session(&profile, error);
	target_finish(&profile.target);
	connection_close(&profile.connection);
	binary_folder_remove(&profile.binaries);
	*plan->report = profile.recording.file;
	used_code_finish(&profile.recording.used_code);
	message_free(profile.grant);
	event_base_free(profile.loop);
	return status;
}

int profile_run(const struct options *options, const struct section_library *library,
		const struct selection *selection, struct streams *streams, GError **error)
{
	struct output_file report = OUTPUT_FILE_NONE;
	const struct profile_plan plan = { options, settings_from_options(options, error),
					   library, selection,
					   streams, .report = &report };
	int status = plan.settings ? profile_run_plan(&plan, error) : EXIT_USAGE;

	output_file_close(&report);
	message_free(plan.settings);
	return status;
}
