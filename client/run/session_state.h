/* What the parts of a session share. */
#pragma once

#include "client/attach/agents.h"
#include "client/connection/connection.h"
#include "client/run/binary_folder.h"
#include "client/run/process_tree.h"
#include "client/run/rank_socket.h"
#include "client/run/recording.h"
#include "client/run/session_plan.h"
#include "client/run/target.h"
#include "proto/support/clock.h"

struct session {
	const struct options *options;
	const struct session_plan *plan;
	struct event_base *loop;
	struct connection connection;
	/* acud has ended it, or has died. */
	bool is_lost;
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
	/* NULL until there is code to read. */
	struct decoding *decoding;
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
	/* On another host: its worker has been told that the job is suspended. */
	bool is_suspended;
};

/* A grant that loads no agent. */
#define NO_GRANT ((Acu__SessionGrant)ACU__SESSION_GRANT__INIT)

static inline bool session_runs_program(const struct session *session)
{
	return !session->plan->served && !session->options->is_block && !session->options->pid;
}

/* A timer for event_free(), which calls back with the session when --timeout is over. */
static inline struct event *session_watch_deadline(struct session *session, event_callback_fn call)
{
	struct event *deadline = evtimer_new(session->loop, call, session);
	int64_t left_us = MAX(session->plan->deadline_ns - clock_now_ns(), 0) / NS_PER_US;
	const struct timeval left = { left_us / G_USEC_PER_SEC, left_us % G_USEC_PER_SEC };

	if (session->plan->deadline_ns)
		evtimer_add(deadline, &left);
	return deadline;
}
