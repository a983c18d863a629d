/* The root of the CUDA agent's state, and the way of each event from there to the session. */
#pragma once

#include "agent/cuda/intercept/late_start.h"
#include "agent/cuda/intercept/profiler.h"
#include "agent/cuda/intercept/tracer.h"

enum subscription {
	NOT_SUBSCRIBED,
	SUBSCRIBED,
	/* Nothing more will be profiled. Callbacks that are merely off leave every launch slower.
	 */
	LEAVING_IS_DUE,
	/* cuptiFinalize() is running. */
	LEAVING,
	/* For good, after a profile: the program runs as it would without us. */
	HAS_LEFT,
};

enum session_kind {
	NO_SESSION,
	PROFILE_SESSION,
	TRACE_SESSION,
};

struct cuda_session {
	_Atomic enum session_kind kind;
	/* Counts up, so that a call can tell that the session in which it began has ended. */
	_Atomic uint64_t serial;
	/* CUPTI is being told to record, which no capture should overlap. Needs the call lock. */
	bool is_starting;
	struct ticker ticker;
	struct ticker watchdog_ticker;
	struct profiler profiler;
	struct tracer tracer;
};

struct cuda_process {
	struct program program;
	struct call_table calls;
	_Atomic enum subscription subscription;
	/* A program that keeps the GPU busy pays for one try at leaving each tick. */
	bool may_leave_at_launch;
	/*
	 * After cuptiFinalize(), a graph that CUPTI has timed writes to freed memory, and another
	 * thread may be inside CUPTI meanwhile. The first thread is known by its call's address.
	 */
	atomic_bool must_keep_cupti;
	const struct call *first_caller;
	/* More sessions may come, so CUPTI stays. */
	bool expects_blocks;
	/* See launched_modules.h. The second needs the call lock. */
	atomic_bool needs_launched_modules;
	bool watches_launched_modules;
	struct late_start late_start;
	struct cuda_session session;
};

/* Needs the call lock. Does nothing unless binaries were loaded unseen. */
void dispatch_watch_launched_modules(struct cuda_process *process, bool is_on);

/* For a thread's outermost call only, and always as a pair. */
void dispatch_enter(struct cuda_process *process, struct call *call);
void dispatch_exit(struct cuda_process *process, struct call *call);

/* The program is inside the call that creates or ends this context. */
void dispatch_context(struct cuda_process *process, CUcontext handle, bool is_created);

/* An HGTX range has begun or ended, outside any driver call. */
void dispatch_annotation(struct cuda_process *process);

/* On the session's ticker. False once there is nothing more for it to do. */
bool dispatch_tick(struct cuda_process *process, bool is_asked);

/* For each run of the exit handler, in a profile. Later launches are only timed. */
void dispatch_process_exit(struct cuda_process *process);

/* Reports all that is pending, and frees what belongs to the session. The program is still
 * followed. */
void dispatch_end_session(struct cuda_process *process);
