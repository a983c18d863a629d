/* How each driver call bears on a replay window. */
#pragma once

#include "agent/cuda/driver/api.h"
#include "agent/cuda/driver/reason.h"

enum call_kind {
	/* The default: it closes the window, and may block. */
	CALL_CLOSING,
	/* It neither changes what a kernel sees nor waits for the GPU, so it has no callback. */
	CALL_HARMLESS,
	/* Harmless, but it has a hook, or must not run beside a replay. */
	CALL_OBSERVED,
	/* Harmless too. Its result must leave out the time that the agent took. */
	CALL_TIME_EVENTS,
	/* Harmless too, but a replay may need the order that they give to the work. */
	CALL_RECORD_EVENT,
	CALL_JOIN_EVENT,
	CALL_QUERY_EVENT,
	CALL_QUERY_STREAM,
	/* They tell the program that earlier launches have finished. */
	CALL_WAIT_CONTEXT,
	CALL_WAIT_EVENT,
	CALL_WAIT_STREAM,
	CALL_WAIT_COPY,
	/* A copy that has the host at one end. */
	CALL_HOST_COPY,
	/* Closing, and queues work that may wait for another process, so the lease goes back. */
	CALL_FOREIGN_WORK,
	CALL_UNPROFILED_LAUNCH,
	CALL_LAUNCH,
	CALL_LAUNCH_EX,
	CALL_LAUNCH_COOPERATIVE,
	CALL_LAUNCH_GRAPH,
	CALL_FILL_8,
	CALL_FILL_16,
	CALL_FILL_32,
	CALL_COPY,
	/* It joins the window if there is memory to spare. */
	CALL_ALLOCATE,
	CALL_SET_FUNCTION_ATTRIBUTE,
	CALL_SET_KERNEL_ATTRIBUTE,
	/* Closing, unless the window has no launch of that function. */
	CALL_SET_CACHE_CONFIG,
	/* Closing, unless the window has no call on that stream. */
	CALL_DESTROY_STREAM,
	CALL_BEGIN_CAPTURE,
	CALL_END_CAPTURE,
	CALL_UNLOAD,
	CALL_DESTROY_CONTEXT,
	CALL_PROFILER_START,
	CALL_PROFILER_STOP,
};

struct program;

struct call_rule {
	/* Without "cu" and without the suffix for a per-thread default stream. */
	const char *name;
	enum call_kind kind;
	/* For what we track, under the call lock: on entry, and on exit after success. */
	void (*before)(struct program *program, const CUpti_CallbackData *call);
	void (*after)(struct program *program, const CUpti_CallbackData *call);
	/* For a closing call that is harmless at times. It runs under the call lock. */
	bool (*is_harmless)(struct program *program, const CUpti_CallbackData *call);
	/* Once the call has succeeded, nothing is replayed, for this reason. */
	enum reason forbids_replay;
	/* How much GPU memory the call asks for. */
	size_t (*demand)(const CUpti_CallbackData *call);
	/* Its hooks are needed even where launches are only timed. */
	bool serves_timing;
};

/* What is known of one of CUPTI's callback ids. */
struct call_type {
	const struct call_rule *rule;
	bool uses_per_thread_stream;
	/* For a fill or a copy: it names a stream. */
	bool is_asynchronous;
	/* For traces, which follow every form of these calls. */
	bool gives_work;
	bool launches_one_kernel;
	bool may_wait;
	bool allocates_managed;
	bool is_for_graphs;
	/* A copy in any direction, which waits for nothing if that is within the device. */
	bool may_return_early;
};

/* The stream that such a call means by `stream`. */
static inline CUstream call_resolve_stream(const struct call_type *type, CUstream stream)
{
	return !stream && type->uses_per_thread_stream ? CU_STREAM_PER_THREAD : stream;
}

static inline bool call_orders(enum call_kind kind)
{
	return kind == CALL_RECORD_EVENT || kind == CALL_JOIN_EVENT || kind == CALL_QUERY_EVENT ||
	       kind == CALL_QUERY_STREAM;
}

static inline bool call_waits(enum call_kind kind)
{
	return kind == CALL_WAIT_CONTEXT || kind == CALL_WAIT_EVENT || kind == CALL_WAIT_STREAM ||
	       kind == CALL_WAIT_COPY;
}

static inline bool call_launches(enum call_kind kind)
{
	return kind == CALL_LAUNCH || kind == CALL_LAUNCH_EX || kind == CALL_LAUNCH_COOPERATIVE ||
	       kind == CALL_LAUNCH_GRAPH;
}

static inline bool call_transfers(enum call_kind kind)
{
	return kind == CALL_WAIT_COPY || kind == CALL_HOST_COPY || kind == CALL_COPY ||
	       kind == CALL_FILL_8 || kind == CALL_FILL_16 || kind == CALL_FILL_32;
}
