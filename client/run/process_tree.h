/*
 * Waits for the target and its descendants, and passes signals on to them. They are found through
 * /proc. acu adopts orphans, so none escapes by a double fork.
 */
#pragma once

#include <event2/event.h>

#include "client/run/target.h"

struct process_tree {
	struct target *target;
	/* An embedded acud and the decoders are our children too, each in a process session. */
	pid_t daemon;
	/* Of pid_t. */
	GArray *decoders;
	bool waits_only_for_target;

	bool is_killing;
	/* The last signal that asked the program to end, or 0. */
	int interruption;
	bool is_done;
};

/* Runs the loop until the target has ended. Takes signals_capture()'s result. */
void process_tree_wait(struct process_tree *tree, struct event_base *loop, int signal_fd);

/* Between two runs: takes the signals that have come, and forgets the run unless one ends acu. */
bool process_tree_restart(struct process_tree *tree, int signal_fd);

/* Kills the whole tree, and whatever it manages to start meanwhile. */
void process_tree_kill(struct process_tree *tree);

/* Of pid_t, for g_array_unref(): any process, and its descendants unless `is_alone`. */
GArray *process_tree_list(pid_t root, bool is_alone);
