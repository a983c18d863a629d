/*
 * The CUDA side of a session that profiles: decides, for each of the program's calls, whether it is
 * recorded, timed or passed on. All of this needs the call lock.
 */
#pragma once

#include "agent/cuda/replay/nodes.h"
#include "agent/cuda/replay/range.h"
#include "agent/cuda/replay/tuning.h"

struct profiler {
	struct program *program;
	struct timing timing;
	struct measurement measurement;
	struct window window;
	struct range range;
	struct nodes nodes;
	struct tuning tuning;
	bool has_explained_unprofiled;
	/* Launches under way that are reported at the exit of their call. */
	unsigned described_calls;

	/*
	 * A thread that goes on launching would keep the process from exiting. So once one launches
	 * while the exit waits for results, only the exiting thread is profiled.
	 */
	pthread_t exiting_thread;
	bool is_exit_waiting;
	bool has_left_out_threads;
};

void profiler_init(struct profiler *profiler, struct program *program, const char *binary_folder);

/* Sets the call's disposition, and whether it holds the lock. */
void profiler_enter(struct profiler *profiler, struct call *call);
void profiler_exit(struct profiler *profiler, struct call *call);

/* The program is inside the call that ends this context. */
void profiler_leave_context(struct profiler *profiler, const struct context *context);

/* Reports the open window or range, and returns the counters. */
void profiler_stand_down(struct profiler *profiler);

void profiler_tick(struct profiler *profiler);

/* Whether nothing is being measured, and nothing more will be. */
bool profiler_is_done(const struct profiler *profiler);

/* Whether the worker has every launch that was accepted. */
bool profiler_has_reported_all(const struct profiler *profiler);

/* Once it has stood down. */
void profiler_finish(struct profiler *profiler);
