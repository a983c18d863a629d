/* The agents of the running processes that --pid names. See proto/attach_socket.h. */
#pragma once

#include <event2/event.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct agents {
	/* Of struct agent. */
	GPtrArray *list;
	/* A sentence for each process that may use CUDA and was left alone. */
	GPtrArray *refusals;
};

/* Its command line, for g_strfreev(), or NULL. Adds the prefixes in which it found its CUDA. */
char **agents_read_command(pid_t pid, GError **error);

/*
 * Reaches those of `pids` that use CUDA, and loads the agent where need be. Fails if that leaves
 * none. Call agents_finish() either way.
 */
bool agents_reach(struct agents *agents, const GArray *pids, GError **error);

/*
 * Runs the loop while they trace: for `duration_ms`, or with 0 until all have ended, or until a
 * signal or the loss of the session. Takes signals_capture()'s result. Returns whether their
 * processes have ended.
 */
bool agents_trace(struct agents *agents, struct event_base *loop, const char *agent_socket,
		  uint64_t duration_ms, int signal_fd, const bool *is_session_lost);

void agents_finish(struct agents *agents);
