#include "client/run/session.h"

#include <errno.h>

#include "client/attach/agents.h"
#include "client/base/exit_status.h"
#include "client/base/notice.h"
#include "client/base/signals.h"
#include "client/cli/filter_options.h"
#include "client/connection/connection.h"
#include "client/run/binary_folder.h"
#include "client/run/block.h"
#include "client/run/device_check.h"
#include "client/run/host_plan.h"
#include "client/run/hosts.h"
#include "client/run/outcome.h"
#include "client/run/process_tree.h"
#include "client/run/rank_socket.h"
#include "client/run/recording.h"
#include "client/run/runs.h"
#include "client/run/target.h"
#include "client/run/worker.h"
#include "proto/protocol.h"
#include "proto/replay_mode.h"
#include "proto/support/failure.h"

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

/* Returns 0 once the target runs, or else an exit status. */
static int start_target(struct session *session, GError **error)
{
	bool has_files = session->recording.file.fd >= 0;
	bool is_running = !session_runs_program(session);

	if (is_running) {
		session->target.pid = session->options->pid ? (pid_t)session->options->pid
							    : session->options->block_pid;
	} else {
		session->input_mark = target_input_mark();
		hosts_plan(session);
	}
	if (!(is_running || runs_fork(session, error)) ||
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
		recording_begin(&session->recording, session->plan);
	}
	return status;
}

static void trace_attached(struct session *session, int signal_fd)
{
	const GPtrArray *refusals = session->agents.refusals;

	session->have_agents_ended =
		agents_trace(&session->agents, session->loop, session->grant->agent_socket,
			     session->duration_ms, signal_fd, &session->is_lost);
	for (guint i = 0; i < refusals->len; i++)
		recording_note_partial(&session->recording, "%s", (char *)refusals->pdata[i]);
}

static void run_to_end(struct session *session, int signal_fd)
{
	struct event *deadline = session_watch_deadline(session, on_deadline);

	if (session->options->is_block)
		session->tree.interruption = block_wait(session->loop, session->grant, signal_fd);
	else if (session->options->pid)
		trace_attached(session, signal_fd);
	else
		do
			process_tree_wait(&session->tree, session->loop, signal_fd);
		while (runs_start_next(session, signal_fd));
	event_free(deadline);
	worker_finish(session, session->tree.interruption, signal_fd);
	hosts_merge(session, signal_fd);
	recording_end(&session->recording, runs_wait_status(session), NULL);
	outcome_announce(session);
}

static int run_target(struct session *session, GError **error)
{
	int signal_fd = signals_capture();

	if (signal_fd < 0) {
		failure_set(error, "Cannot watch for signals: %s.", g_strerror(errno));
		return EXIT_FAILURE;
	}
	notice_begin_queueing();
	session->tree.target = &session->target;
	session->tree.daemon = session->connection.daemon;
	session->tree.waits_only_for_target = session->options->waits_only_for_target;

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
	return status ? status : outcome_exit_status(session, outcome_print(session, error));
}

static int run_in_session(struct session *session, GError **error)
{
	/* Other hosts may have other devices. */
	bool is_alone = !session->options->has_other_ranks &&
			!host_plan_is_launcher(session->options->command[0]);

	if (worker_request(session, error))
		return !is_alone || device_check(session->options, session->grant, error)
			       ? run_target(session, error)
			       : EXIT_USAGE;
	binary_folder_remove(&session->binaries);
	if (session->has_timed_out)
		return EXIT_TIMED_OUT;
	/* A login node has no device. A refusal has nothing but its words. */
	if (session_runs_program(session) && !session->options->own_host_only &&
	    host_plan_is_launcher(session->options->command[0]) &&
	    g_str_has_prefix((*error)->message, NOTHING_TO_PROFILE)) {
		worker_go_on_without(session, error);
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
	session->grant = message_copy(&NO_GRANT.base);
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
		.connection = { .on_message = worker_on_message,
				.on_loss = worker_on_loss,
				.on_suspension = hosts_on_suspension,
				.owner = &session },
		.recording = { .file = *plan->report, .top_metrics = plan->top_metrics },
	};

	if (!seconds_from_option("--repeat-for", plan->options->repeat_for, &session.repeat_ms,
				 error) ||
	    !seconds_from_option("--duration", plan->options->duration, &session.duration_ms,
				 error))
		return EXIT_USAGE;
	session.loop = event_base_new();
	session.tree.decoders = g_array_new(false, false, sizeof(pid_t));
	recording_init(&session.recording);

	int status = plan->served ? hosts_serve(&session, error) : find_target(&session, error);
	if (!status && !plan->served)
		status = run_in_session(&session, error);
	target_finish(&session.target);
	agents_finish(&session.agents);
	connection_close(&session.connection);
	binary_folder_remove(&session.binaries);
	*plan->report = session.recording.file;
	rank_server_stop(&session.ranks);
	recording_finish(&session.recording);
	g_array_unref(session.tree.decoders);
	message_free(session.host_plan);
	g_free(session.why_no_session);
	message_free(session.grant);
	message_free(session.tally);
	event_base_free(session.loop);
	return status;
}
