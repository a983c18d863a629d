/* The memory that a session's worker shares with all its agents. It starts out zeroed. */
#pragma once

#include "proto/filter/launch_filter.h"

/* Connected at one time. The memory is a file, and must fit a low limit on the size of files. */
#define SESSION_MEMORY_PROCESSES 1024
#define SESSION_MEMORY_SENDERS 3

/* What the worker would miss if a process's link ended now. */
struct process_flags {
	/* For each part of the agent that holds results back. */
	atomic_bool expects_more[SESSION_MEMORY_SENDERS];
	/* The agent has given the link up. */
	atomic_bool is_link_broken;
};

struct session_memory {
	struct process_flags processes[SESSION_MEMORY_PROCESSES];
	/* Last, as only launch_filter_counts_bytes() of it exist. */
	struct filter_counts counts;
};
