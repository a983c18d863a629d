#include "client/run/session.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/attach/agents.h"
#include "client/base/exit_status.h"
#include "client/base/notice.h"
#include "client/cli/filter_options.h"
#include "client/connection/connection.h"
#include "client/output/results.h"
#include "client/run/binary_folder.h"
#include "client/run/block.h"
#include "client/run/decoding.h"
#include "client/run/device_check.h"
#include "client/run/explanation.h"
#include "client/run/host_plan.h"
#include "client/run/host_reports.h"
#include "client/run/process_tree.h"
#include "client/run/rank_socket.h"
#include "client/run/recording.h"
#include "client/run/settings.h"
#include "client/run/signals.h"
#include "client/run/target.h"
#include "proto/protocol.h"
#include "proto/replay_mode.h"
#include "proto/support/clock.h"
#include "proto/support/failure.h"
#include "proto/support/job.h"

struct session {
	const struct options *options;
	const struct session_plan *plan;
	struct event_base *loop;
	struct connection connection;
	Acu__SessionGrant *grant;
	/* NULL if acud did not see the session through. */
	Acu__FilterStats *tally;
	struct target target;
	struct recording recording;
	struct process_tree tree;
	/* Under --pid, in their place. */
	struct agents agents;
	uint64_t duration_ms;
	bool have_agents_ended;
	off_t input_mark;
	struct binary_folder binaries;
	/* NULL if acu keeps to its own descendants. */
	Acu__HostPlan *host_plan;
	struct rank_server ranks;
	/* Set if this host has no session, and acu goes on for the sake of others. */
	char *why_no_session;
	/* Of the program, from 1. */
	unsigned run;
	/* Of --repeat-for, and when that is over. */
	uint64_t repeat_ms;
	int64_t repeat_end_ns;
	bool has_timed_out;
};

/* It loads no agent. */
static const Acu__SessionGrant no_grant = ACU__SESSION_GRANT__INIT;

static bool runs_program(const struct session *session)
{
	return !session->plan->served && !session->options->is_block && !session->options->pid;
}

/* acud has every launch by now, and the agent is still waiting to hear so. */
static void kill_if_complete(struct session *session, uint64_t launch_count)
{
	uint64_t count = session->plan->settings->filter->count;

	if (!count || launch_count < count || !session->options->kill || session->tree.is_killing ||
	    session->tree.is_done || !runs_program(session))
		return;
	/* Other hosts count for themselves, and a launcher's daemons are beyond acu's signals. */
	if (session->host_plan &&
	    (host_reports_exist(session->host_plan) || session->ranks.expects_end))
		return;
	if (session->run == 1)
		notice(NOTICE_PROGRESS, "The launch count is reached, so acu kills the program "
					"(--kill no lets it finish)");
	process_tree_kill(&session->tree);
}

static void pass_barrier(struct session *session, const Acu__Barrier *barrier)
{
	kill_if_complete(session, barrier->launch_count);
	notice_catch_up();
	connection_send(&session->connection, CLIENT_MESSAGE(STORED, stored, barrier->token));
}

static void abort_session(struct session *session, const char *why)
{
	recording_abort(&session->recording, why);
	rank_server_kill(&session->ranks);
	if (!session->tree.is_done && runs_program(session))
		process_tree_kill(&session->tree);
}

static void on_deadline(int fd, short events, void *data)
{
	struct session *session = data;
	(void)fd, (void)events;

	session->has_timed_out = true;
	recording_note_partial(&session->recording, "The program was ended by --timeout %s.",
			       session->options->timeout);
	rank_server_kill(&session->ranks);
	process_tree_kill(&session->tree);
}

static int on_message(void *owner, const Acu__SessionMessage *message)
{
	struct session *session = owner;

	if (message->kind_case == ACU__SESSION_MESSAGE__KIND_RECORD)
		recording_add(&session->recording, message->record);
	else if (message->kind_case == ACU__SESSION_MESSAGE__KIND_ABORT)
		abort_session(session, message->abort);
	else if (message->kind_case == ACU__SESSION_MESSAGE__KIND_BARRIER)
		pass_barrier(session, message->barrier);
	/* Every repetition would say the same. */
	else if (session->recording.repetitions <= 1)
		notice(NOTICE_PROGRESS, "%s", message->progress);
	/* Hanging up ends the session, and the target runs on at full speed. */
	return session->recording.has_failed ? -EIO : 0;
}

static void on_loss(void *owner)
{
	struct session *session = owner;

	if (!session->recording.has_failed)
		notice(NOTICE_ERROR, "acud has ended %s. The program goes on unprofiled.",
		       session->connection.is_dismissed
			       ? "the session"
			       : "unexpectedly, or a limit on memory has ended its worker");
}

static bool request_session(struct session *session, GError **error)
{
	if (!connection_open(&session->connection, session->loop, error))
		return false;

	auto_message Acu__SessionRequest *request = settings_make_request(
		session->plan->settings, session->plan->selection, session->plan->library);
	g_autofree char *command = g_strjoinv(" ", session->options->command);
	struct job job;

	request->job = job_find(&job, environ) ? message_copy(&job.message.base) : NULL;
	request->is_rank = session->options->has_other_ranks || session->plan->served;
	request->command = strndup(command, STATUS_COMMAND_MAX_BYTES);
	if (session->plan->settings->count_instructions || session->plan->settings->sample_warps)
		binary_folder_create(&session->binaries);
	if (session->binaries.path)
		request->binary_folder = strdup(session->binaries.path);

	const Acu__SessionMessage *answer =
		connection_start_session(&session->connection, request, error);
	session->grant = answer ? message_copy(&answer->grant->base) : NULL;
	return answer != NULL;
}

static bool claim_files(struct session *session, GError **error)
{
	const struct options *options = session->options;
	const struct output_request report = { options->export_path, true, options->force_overwrite,
					       session->target.pid, options->rank };
	struct output_file *file = &session->recording.file;

	return (report.name ? output_file_open(file, &report, error)
			    : output_file_open_nameless(file, error)) &&
	       streams_claim(session->plan->streams, session->target.pid, error) &&
	       streams_check_distinct(session->plan->streams, file, error);
}

static bool fork_target(struct session *session, GError **error)
{
	const struct options *options = session->options;
	bool is_warm_up = session->repeat_ms && !session->run;
	/* Other hosts collect all their passes in the first run of an application replay. */
	bool is_for_all_hosts = !is_warm_up && (session->repeat_ms || !session->run);

	session->run++;
	return target_fork(
		&session->target, options->command, is_warm_up ? &no_grant : session->grant,
		is_for_all_hosts ? session->host_plan : NULL, options->application_only, error);
}

static void plan_for_hosts(struct session *session)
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

/* Returns 0 once the target runs, or else an exit status. */
static int start_target(struct session *session, GError **error)
{
	bool has_files = session->recording.file.fd >= 0;
	bool is_running = !runs_program(session);

	if (is_running) {
		session->target.pid =
			session->options->pid ? (pid_t)session->options->pid : getppid();
	} else {
		session->input_mark = target_input_mark();
		plan_for_hosts(session);
	}
	if (!(is_running || fork_target(session, error)) ||
	    !(has_files || claim_files(session, error)))
		return EXIT_FAILURE;

	notice_catch_up();

	int status = is_running ? 0 : target_release(&session->target, error);
	if (!status) {
		if (!has_files)
			streams_begin(session->plan->streams);
		if (session->repeat_ms)
			notice(NOTICE_PROGRESS, "Running the program once to warm up");
		if (replay_mode_reruns(session->plan->settings->replay_mode))
			notice(NOTICE_PROGRESS, "Run 1");
		recording_begin(&session->recording, session->options->command,
				session->plan->settings, session->plan->selection);
	}
	return status;
}

/* For the questions that follow a run. NULL if the worker has gone. */
static const Acu__SessionMessage *ask_worker(struct session *session,
					     const Acu__ClientMessage *question,
					     Acu__SessionMessage__KindCase expected)
{
	g_autoptr(GError) error = NULL;
	const Acu__SessionMessage *answer = NULL;

	if (session->connection.channel)
		answer = connection_ask(&session->connection, question, expected, &error);
	if (error && !session->recording.has_failed)
		notice(NOTICE_ERROR, "%s", error->message);
	return answer;
}

static void finish_session(struct session *session)
{
	const Acu__FilterStats none = ACU__FILTER_STATS__INIT;
	Acu__Empty empty = ACU__EMPTY__INIT;
	const Acu__SessionMessage *answer =
		ask_worker(session, CLIENT_MESSAGE(FINISH, finish, &empty),
			   ACU__SESSION_MESSAGE__KIND_FINISHED);

	if (answer || session->why_no_session)
		session->tally = message_copy(answer ? &answer->finished->base : &none.base);
	if (session->why_no_session && session->recording.started_ranks->len)
		recording_note_partial(&session->recording, "The ranks on %s are not profiled: %s",
				       g_get_host_name(), session->why_no_session);
	if (!session->tally)
		recording_note_partial(&session->recording, "%s",
				       session->grant->n_environment
					       ? "Profiling ended early, with acud."
					       : "There was no session.");
}

static bool was_killed_by_us(const struct session *session)
{
	int status = session->target.wait_status;

	return session->tree.is_killing && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
}

static bool has_run_well(const struct session *session)
{
	int status = session->target.wait_status;

	if (session->tree.interruption || session->recording.is_aborted || session->has_timed_out)
		return false;
	return !status || was_killed_by_us(session) ||
	       (WIFEXITED(status) && !session->options->check_exit_code);
}

static bool run_again(struct session *session)
{
	g_autoptr(GError) error = NULL;

	notice_catch_up();
	target_input_rewind(session->input_mark);
	session->target.wait_status = 0;
	if (fork_target(session, &error) && !target_release(&session->target, &error))
		return true;
	recording_abort(&session->recording, error->message);
	return false;
}

static bool start_repetition(struct session *session, int signal_fd)
{
	if (session->run == 1) {
		session->repeat_end_ns = clock_now_ns() + (int64_t)session->repeat_ms * NS_PER_MS;
		g_clear_pointer(&session->target.environment, g_strfreev);
	} else if (clock_now_ns() >= session->repeat_end_ns) {
		return false;
	}
	if (!(session->connection.channel || session->why_no_session) ||
	    !process_tree_restart(&session->tree, signal_fd) || !run_again(session))
		return false;
	session->recording.repetitions++;
	return true;
}

static bool start_replay(struct session *session, int signal_fd)
{
	Acu__Empty empty = ACU__EMPTY__INIT;
	const Acu__SessionMessage *answer = ask_worker(
		session, CLIENT_MESSAGE(END_RUN, end_run, &empty), ACU__SESSION_MESSAGE__KIND_RUNS);

	if (!answer || session->run >= answer->runs || !has_run_well(session) ||
	    !process_tree_restart(&session->tree, signal_fd))
		return false;
	notice(NOTICE_PROGRESS, "Run %u of %u", session->run + 1, answer->runs);
	return run_again(session);
}

/* Returns true once the target runs again. */
static bool start_next_run(struct session *session, int signal_fd)
{
	if (!has_run_well(session))
		return false;
	if (session->repeat_ms)
		return start_repetition(session, signal_fd);
	return replay_mode_reruns(session->plan->settings->replay_mode) &&
	       start_replay(session, signal_fd);
}

static int wait_status(const struct session *session)
{
	return was_killed_by_us(session) ? 0 : session->target.wait_status;
}

static bool has_results(const struct session *session)
{
	return recording_has_results(&session->recording, session->plan->settings->trace_kinds);
}

static void explain_lack(const struct session *session)
{
	bool may_have_missed = !session->options->pid &&
			       !host_plan_is_launcher(session->options->command[0]) &&
			       !session->recording.next_ids.process;
	const Acu__SessionGrant *grant = may_have_missed ? session->grant : NULL;

	if (session->options->repeat_for && !session->recording.repetitions)
		notice(NOTICE_WARNING,
		       "The run to warm up did not end well, so nothing was traced.");
	else if (session->plan->settings->trace_kinds)
		explain_empty_trace(session->options, session->plan->settings, grant);
	else
		explain_empty_result(session->options, session->plan->settings->filter, grant,
				     session->tally);
}

static void announce_end(const struct session *session)
{
	const struct recording *recording = &session->recording;
	const Acu__FilterStats *tally = session->tally;
	int status = wait_status(session);

	if (session->options->is_block)
		notice(NOTICE_PROGRESS, "The block has ended");
	else if (session->options->pid)
		notice(NOTICE_PROGRESS,
		       session->have_agents_ended ? "The work of process %d has ended"
						  : "Process %d runs on without acu",
		       session->target.pid);
	else if (was_killed_by_us(session))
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

static bool print_results(const struct session *session, GError **error)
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

/* An exit status, or a signal's number negated. */
static int exit_status(const struct session *session, bool has_printed)
{
	int status = wait_status(session);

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

static void close_session(struct session *session, int interruption, int signal_fd)
{
	rank_server_stop(&session->ranks);
	finish_session(session);
	if (interruption)
		recording_note_partial(&session->recording,
				       "acu was interrupted by signal %d (%s).", interruption,
				       g_strsignal(interruption));
	/* The device and its clocks are free for others meanwhile. */
	connection_close(&session->connection);
	decoding_run(&session->recording, session->binaries.path, session->options->import_source,
		     signal_fd);
}

static void add_other_hosts(struct session *session, int signal_fd)
{
	auto_message Acu__FilterStats *tally =
		session->host_plan
			? host_reports_merge(&session->recording, session->host_plan, signal_fd)
			: NULL;

	if (tally && session->tally && !session->tally->n_functions) {
		message_free(session->tally);
		session->tally = g_steal_pointer(&tally);
	}
	if (session->options->has_other_ranks || !runs_program(session) ||
	    was_killed_by_us(session))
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

static void trace_attached(struct session *session, int signal_fd)
{
	const GPtrArray *refusals = session->agents.refusals;

	session->have_agents_ended =
		agents_trace(&session->agents, session->loop, session->grant->agent_socket,
			     session->duration_ms, signal_fd);
	for (guint i = 0; i < refusals->len; i++)
		recording_note_partial(&session->recording, "%s", (char *)refusals->pdata[i]);
}

static void run_to_end(struct session *session, int signal_fd)
{
	struct event *deadline = evtimer_new(session->loop, on_deadline, session);
	int64_t left_us = MAX(session->plan->deadline_ns - clock_now_ns(), 0) / NS_PER_US;
	const struct timeval left = { left_us / G_USEC_PER_SEC, left_us % G_USEC_PER_SEC };

	if (session->plan->deadline_ns)
		evtimer_add(deadline, &left);
	if (session->options->is_block)
		session->tree.interruption = block_wait(session->loop, session->grant, signal_fd);
	else if (session->options->pid)
		trace_attached(session, signal_fd);
	else
		do
			process_tree_wait(&session->tree, session->loop, signal_fd);
		while (start_next_run(session, signal_fd));
	event_free(deadline);
	close_session(session, session->tree.interruption, signal_fd);
	add_other_hosts(session, signal_fd);
	recording_end(&session->recording, wait_status(session), NULL);
	announce_end(session);
}

static int run_target(struct session *session, GError **error)
{
	int signal_fd = signals_capture();

	if (signal_fd < 0) {
		failure_set(error, "Cannot watch for signals: %s.", g_strerror(errno));
		return EXIT_FAILURE;
	}
	notice_begin_queueing();
	session->tree = (struct process_tree){ &session->target, session->connection.daemon,
					       .waits_only_for_target =
						       session->options->waits_only_for_target };

	int status = start_target(session, error);
	if (!status)
		run_to_end(session, signal_fd);
	/* A child that is still held has a copy of the connection. */
	target_finish(&session->target);
	connection_close(&session->connection);
	/* A signal may end acu from here on. */
	binary_folder_remove(&session->binaries);
	signals_release(signal_fd);
	if (!session->plan->is_preliminary)
		notice_end_queueing();
	return status ? status : exit_status(session, print_results(session, error));
}

static void go_on_without_session(struct session *session, GError **error)
{
	connection_close(&session->connection);
	session->why_no_session = g_strdup((*error)->message);
	session->grant = message_copy(&no_grant.base);
	g_clear_error(error);
}

/* The ranks are not its children, and its report is for the first acu to merge. */
static int serve_host(struct session *session, GError **error)
{
	const Acu__HostPlan *served = session->plan->served;
	Acu__FilterStats none = ACU__FILTER_STATS__INIT;
	int listener = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	if (!freopen("/dev/null", "r", stdin) ||
	    !host_reports_open_own(&session->recording.file, served, error))
		return EXIT_FAILURE;
	recording_begin(&session->recording, session->options->command, session->plan->settings,
			session->plan->selection);
	if (!request_session(session, error))
		go_on_without_session(session, error);
	/* Nobody reads them from here on. */
	notice_mute(true);

	int signal_fd = signals_capture();
	session->ranks =
		(struct rank_server){ session->grant, .ranks = session->recording.started_ranks };
	rank_server_start(&session->ranks, session->loop, listener);
	close_session(session, rank_server_wait(&session->ranks, signal_fd), signal_fd);
	binary_folder_remove(&session->binaries);
	recording_end(&session->recording, 0, session->tally ? session->tally : &none);
	return EXIT_SUCCESS;
}

static int run_in_session(struct session *session, GError **error)
{
	/* Other hosts may have other devices. */
	bool is_alone = !session->options->has_other_ranks &&
			!host_plan_is_launcher(session->options->command[0]);

	if (request_session(session, error))
		return !is_alone || device_check(session->plan->settings->filter, session->grant,
						 error)
			       ? run_target(session, error)
			       : EXIT_USAGE;
	binary_folder_remove(&session->binaries);
	/* A login node has no device. A refusal has nothing but its words. */
	if (runs_program(session) && !session->options->own_host_only &&
	    host_plan_is_launcher(session->options->command[0]) &&
	    g_str_has_prefix((*error)->message, NOTHING_TO_PROFILE)) {
		go_on_without_session(session, error);
		return run_target(session, error);
	}
	if (!session->options->has_other_ranks || session->options->pid)
		return EXIT_FAILURE;

	/* A rank may get no session, as on a node that has no device. */
	connection_close(&session->connection);
	notice(NOTICE_ERROR, "%s", (*error)->message);
	notice(NOTICE_WARNING, "This rank runs unprofiled, so that its job goes on.");
	g_clear_error(error);
	if (!session->options->top_count) {
		g_auto(GStrv) environment = g_get_environ();

		return target_become(session->options->command, environment, error);
	}
	/* acu stays for both runs of --top. */
	session->grant = message_copy(&no_grant.base);
	return run_target(session, error);
}

/* Returns 0, or an exit status. */
static int find_target(struct session *session, GError **error)
{
	const struct options *options = session->options;

	if (!options->pid)
		return options->is_block
			       ? 0
			       : target_find(&session->target, options->command[0], error);

	g_autoptr(GArray) pids = process_tree_list((pid_t)options->pid, options->application_only);
	return agents_reach(&session->agents, pids, error) ? 0 : EXIT_FAILURE;
}

int session_run(const struct session_plan *plan, GError **error)
{
	struct session session = {
		.options = plan->options,
		.plan = plan,
		.target.control = -1,
		.connection = { .on_message = on_message, .on_loss = on_loss, .owner = &session },
		.recording = { .file = *plan->report,
			       .top_metrics = plan->top_metrics,
			       .is_block = plan->options->is_block,
			       .attached_pid = plan->options->pid },
	};

	if (!seconds_from_option("--repeat-for", plan->options->repeat_for, &session.repeat_ms,
				 error) ||
	    !seconds_from_option("--duration", plan->options->duration, &session.duration_ms,
				 error))
		return EXIT_USAGE;
	session.loop = event_base_new();
	recording_init(&session.recording);

	int status = plan->served ? serve_host(&session, error) : find_target(&session, error);
	if (!status && !plan->served)
		status = run_in_session(&session, error);
	target_finish(&session.target);
	agents_finish(&session.agents);
	connection_close(&session.connection);
	binary_folder_remove(&session.binaries);
	*plan->report = session.recording.file;
	rank_server_stop(&session.ranks);
	recording_finish(&session.recording);
	message_free(session.host_plan);
	g_free(session.why_no_session);
	message_free(session.grant);
	message_free(session.tally);
	event_base_free(session.loop);
	return status;
}
