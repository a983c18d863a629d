/* The memory that a session's worker shares with all its agents. It starts out zeroed. */
#pragma once

#include "proto/filter/launch_filter.h"

/* Connected at one time. The memory is a file, and must fit a low limit on the size of files. */
#define SESSION_MEMORY_PROCESSES 1024
#define SESSION_MEMORY_SENDERS 3
#define LAUNCH_BUFFER_BYTES 4088

/* What the worker would miss if a process's link ended now. */
struct process_flags {
	/* For each part of the agent that holds results back. */
	atomic_bool expects_more[SESSION_MEMORY_SENDERS];
	/* The agent has given the link up. */
	atomic_bool is_link_broken;
};

/*
 * A message for each launch would slow the program's own run. Launches gather here instead, where
 * the worker finds them if the process dies.
 */
struct launch_buffer {
	/* How often the process has sent its contents. */
	atomic_uint sent_count;
	atomic_uint size;
	/* Packed LaunchBatch messages, which together read as one. */
	uint8_t bytes[LAUNCH_BUFFER_BYTES];
};

/* In a live session. */
struct live_flags {
	/* Set by agents, so that acud samples only while there is work. */
	atomic_bool has_new_work;
	/* Cleared by an agent that waits for a burst. The worker sets it even if none will come. */
	atomic_bool is_answered;
	/* For each process: it has sent the work that had ended by this time of the trace. Or 0. */
	_Atomic int64_t collected_ns[SESSION_MEMORY_PROCESSES];
	/* Likewise: it lacks work that it launched at this time, though it has sent later work. */
	_Atomic int64_t missing_ns[SESSION_MEMORY_PROCESSES];
	/* It has that work by now, and sends it before it goes. */
	atomic_bool has_all_work[SESSION_MEMORY_PROCESSES];
};

/*
 * The flags follow launch_filter_counts_bytes() of the counts at once. Under a low limit on the
 * size of files, the memory ends there.
 */
struct session_memory {
	struct filter_counts counts;
	struct process_flags room_for_flags[SESSION_MEMORY_PROCESSES];
	struct launch_buffer launch_buffers[SESSION_MEMORY_PROCESSES];
	struct live_flags live;
};

static inline struct process_flags *session_memory_flags(struct session_memory *memory,
							 const Acu__Filter *rules)
{
	return (struct process_flags *)((char *)memory + launch_filter_counts_bytes(rules));
}
