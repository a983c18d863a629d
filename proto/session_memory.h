/* The memory that a session's worker shares with all its agents. It starts out zeroed. */
#pragma once

#include "proto/launch_filter.h"

#define SESSION_MEMORY_PROCESSES (1 << 16)
#define SESSION_MEMORY_SENDERS 4

/*
 * A word for each part of an agent that holds results back. It has the process's token while that
 * part owes the worker nothing. So two processes that share these words can make a whole report
 * partial, but never a partial one whole.
 */
struct goodbyes {
	_Atomic uint32_t by_sender[SESSION_MEMORY_SENDERS];
};

struct session_memory {
	struct goodbyes goodbyes[SESSION_MEMORY_PROCESSES];
	/* Last, as only launch_filter_counts_bytes() of it exist. */
	struct filter_counts counts;
};

static inline struct goodbyes *session_memory_goodbyes(struct session_memory *memory,
						       uint32_t token)
{
	return &memory->goodbyes[token % SESSION_MEMORY_PROCESSES];
}
