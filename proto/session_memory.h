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

/* Of the counts, only launch_filter_counts_bytes() exist. The flags follow those at once. */
struct session_memory {
	struct filter_counts counts;
	struct process_flags room_for_flags[SESSION_MEMORY_PROCESSES];
};

static inline struct process_flags *session_memory_flags(struct session_memory *memory,
							 const Acu__Filter *rules)
{
	return (struct process_flags *)((char *)memory + launch_filter_counts_bytes(rules));
}
