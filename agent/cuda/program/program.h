/* What the agent knows of the program's use of CUDA. It lasts as long as the process. */
#pragma once

#include "agent/cuda/program/call_lock.h"
#include "agent/cuda/program/graph.h"
#include "agent/cuda/program/kernel.h"
#include "agent/cuda/program/launched_modules.h"
#include "agent/cuda/program/memory.h"
#include "agent/cuda/program/modules.h"
#include "agent/cuda/program/pauses.h"

/* Every ordinal is below this. */
#define DEVICES_MAX 256

/* All of it needs the call lock, except `modules` and `launched_modules`. */
struct program {
	struct call_lock lock;
	/* Those of the present session, or NULL. */
	const Acu__Settings *settings;

	struct device devices[DEVICES_MAX];
	VECTOR(struct context *) contexts;
	struct memory_map memory;
	struct modules modules;
	struct launched_modules launched_modules;
	struct kernels kernels;
	VECTOR(struct graph) graphs;
	struct pauses pauses;

	/* Stream captures in progress. Meanwhile, nearly any driver call of ours would spoil them.
	 */
	atomic_uint capture_count;
	/* Binaries may have been loaded unseen: before a late start, or during a plain trace. */
	atomic_bool has_missed_modules;
	/* Green contexts share a context's memory but not its queue of work. */
	bool has_green_contexts;
	/* Queued work may be waiting for the host. A drain sets or clears it. */
	atomic_bool may_be_blocked;
	/* CUPTI's exit handlers may have run. Only its callbacks and activity records outlast them.
	 */
	bool is_exiting;
	/* Their first start is the last use of CUPTI that adds exit handlers. */
	bool has_started_counters;
	void (*exit_handler)(void);
};

static inline void program_init(struct program *zeroed, void (*exit_handler)(void))
{
	zeroed->lock = (struct call_lock)CALL_LOCK_INITIALIZER;
	zeroed->modules.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	zeroed->launched_modules.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	zeroed->exit_handler = exit_handler;
}

/*
 * Exit handlers run last to first. Each part of CUPTI adds one when it is first used, and must not
 * be used once that has run, so this puts ours ahead of them again. During the exit, ours then runs
 * right after the current handler.
 */
static inline void program_renew_exit_handler(const struct program *program)
{
	atexit(program->exit_handler);
}
