/* The CUDA side of a session that traces. */
#pragma once

#include "agent/base/ticker.h"
#include "agent/cuda/activity/events.h"
#include "agent/cuda/intercept/call_table.h"
#include "agent/cuda/replay/call.h"
#include "agent/trace/live.h"

#define TRACER_TICK_NS (200 * NS_PER_MS)

struct tracer {
	struct program *program;
	struct call_table *calls;
	/* Its thread calls tracer_tick(). */
	struct ticker *ticker;
	/* Copied from the settings, which a call may outlive. */
	bool is_live;
	bool waits_for_profiler_start;
	struct events events;
	atomic_bool is_stopped;
	/* What CUPTI was last told of trace_is_on(). */
	atomic_bool is_recording;
	/* The thread whose exit handler has asked for the last events, or 0. */
	atomic_uint exiting_thread;
	bool was_busy;
	/* After tracer_stop(). */
	bool has_all_work;
	/* In a live session: at the first launch, and at the first call of the profiler's start. */
	atomic_bool has_awaited_sampler;
	atomic_bool has_started;
	struct live_collection collection;
	/* Only the first launch needs its callback, as CUPTI's buffers tell of later work. */
	atomic_bool is_to_mute_launches;

	/*
	 * Launches and waits are followed only where no exit handler will come after them: in a
	 * forked process, and during the exit. Elsewhere their callbacks would only cost time.
	 */
	atomic_bool follows_work;
	/* Calls that give the GPU work. */
	atomic_uint begun;
	atomic_uint ended;
	/* `begun` as it was when all work was last known to be in the outbox. */
	atomic_uint collected;
	/* What the count of kernel records should reach, during the exit. */
	_Atomic uint64_t due_kernels;
};

/*
 * Tells the worker why, if it fails. Call it without the call lock: it uses the loader, whose lock
 * a library's constructor may hold as it calls the driver. With `follows_launches`, others need
 * their callbacks.
 */
bool tracer_start(struct tracer *tracer, struct program *program, const Acu__Settings *settings,
		  struct call_table *calls, struct ticker *ticker, bool follows_launches);

/* In a live attachment, the agent's own thread waits for it, and the program does not. */
void tracer_await_sampler(struct tracer *tracer);

/* For calls that give work or may wait. They need no lock. */
void tracer_enter_work(struct tracer *tracer, const struct call *call);
void tracer_exit_work(struct tracer *tracer, const struct call *call);

/* Has CUPTI record for as long as the trace is on. Needs the call lock. */
void tracer_follow_switch(struct tracer *tracer);

/* For the exit of any other call: first with the call lock, then without. */
void tracer_exit(struct tracer *tracer, const struct call *call);
void tracer_after_exit(struct tracer *tracer, const struct call *call);

/* Collects events, and returns false once tracing has stopped as the worker has gone. */
bool tracer_tick(struct tracer *tracer, bool is_asked);

/* For each run of the exit handler. It takes no lock, as exit() may come from a signal handler. */
void tracer_on_process_exit(struct tracer *tracer);

/* As the session ends, once the ticker has stopped. Waits for captures until the deadline. */
void tracer_stop(struct tracer *tracer, int64_t deadline_ns);
/* Stops it if need be, and delivers the rest. */
void tracer_finish(struct tracer *tracer);
