#include "client/run/runs.h"

#include <sys/wait.h>

#include "client/base/notice.h"
#include "client/connection/connection.h"
#include "client/run/process_tree.h"
#include "client/run/recording.h"
#include "client/run/target.h"
#include "client/run/worker.h"
#include "proto/replay_mode.h"
#include "proto/support/clock.h"

bool runs_fork(struct session *session, GError **error)
{
	const struct options *options = session->options;
	bool is_warm_up = session->repeat_ms && !session->run;
	/* Other hosts collect all their passes in the first run of an application replay. */
	bool is_for_all_hosts = !is_warm_up && (session->repeat_ms || !session->run);

	session->run++;
	return target_fork(
		&session->target, options->command, is_warm_up ? &NO_GRANT : session->grant,
		is_for_all_hosts ? session->host_plan : NULL, options->application_only, error);
}

bool runs_ended_by_acu(const struct session *session)
{
	int status = session->target.wait_status;

	return session->tree.is_killing && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
}

int runs_wait_status(const struct session *session)
{
	return runs_ended_by_acu(session) ? 0 : session->target.wait_status;
}

static bool has_run_well(const struct session *session)
{
	int status = session->target.wait_status;

	if (session->tree.interruption || session->recording.is_aborted || session->has_timed_out)
		return false;
	return !status || runs_ended_by_acu(session) ||
	       (WIFEXITED(status) && !session->options->check_exit_code);
}

static bool run_again(struct session *session)
{
	g_autoptr(GError) error = NULL;

	notice_catch_up();
	target_input_rewind(session->input_mark);
	session->target.wait_status = 0;
	if (runs_fork(session, &error) && !target_release(&session->target, &error))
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
	const Acu__SessionMessage *answer = worker_ask(
		session, CLIENT_MESSAGE(END_RUN, end_run, &empty), ACU__SESSION_MESSAGE__KIND_RUNS);

	if (!answer || session->run >= answer->runs || !has_run_well(session) ||
	    !process_tree_restart(&session->tree, signal_fd))
		return false;
	notice(NOTICE_PROGRESS, "Run %u of %u", session->run + 1, answer->runs);
	return run_again(session);
}

bool runs_start_next(struct session *session, int signal_fd)
{
	if (!has_run_well(session))
		return false;
	if (session->repeat_ms)
		return start_repetition(session, signal_fd);
	return replay_mode_reruns(session->plan->settings->replay_mode) &&
	       start_replay(session, signal_fd);
}
