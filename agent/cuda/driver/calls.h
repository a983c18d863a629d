/* How each driver call bears on a replay window. */
#pragma once

#include "agent/cuda/driver/api.h"

enum call_kind {
	/* The default: it closes the window, and may block. */
	CALL_CLOSING,
	/* It neither changes what a kernel sees nor waits for the GPU. We do not even hear of it.
	 */
	CALL_HARMLESS,
	/* Harmless, once its hook has seen it. */
	CALL_OBSERVED,
	/* Harmless too, but a range is replayed with the order that they give to its work. */
	CALL_RECORD_EVENT,
	CALL_JOIN_EVENT,
	CALL_QUERY_EVENT,
	CALL_QUERY_STREAM,
	/* Closing, and they tell the program that earlier launches have finished. */
	CALL_WAIT_CONTEXT,
	CALL_WAIT_EVENT,
	CALL_WAIT_STREAM,
	CALL_WAIT_COPY,
	/* Closing: a copy that has the host at one end. */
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
	CALL_BEGIN_CAPTURE,
	CALL_END_CAPTURE,
	CALL_UNLOAD,
	CALL_DESTROY_CONTEXT,
	CALL_PROFILER_START,
	CALL_PROFILER_STOP,
};

struct call_rule {
	/* Without "cu" and without the suffix for a per-thread default stream. */
	const char *name;
	enum call_kind kind;
	/* For what we track, under the gate: on entry, and on exit after success. */
	void (*before)(const CUpti_CallbackData *call);
	void (*after)(const CUpti_CallbackData *call);
	/* How much GPU memory the call asks for. */
	size_t (*demand)(const CUpti_CallbackData *call);
	/* Its hooks are needed even where launches are only timed. */
	bool serves_timing;
};

static inline bool call_orders(enum call_kind kind)
{
	return kind >= CALL_RECORD_EVENT && kind <= CALL_QUERY_STREAM;
}

static inline bool call_waits(enum call_kind kind)
{
	return kind >= CALL_WAIT_CONTEXT && kind <= CALL_WAIT_COPY;
}

static inline bool call_launches(enum call_kind kind)
{
	return kind >= CALL_LAUNCH && kind <= CALL_LAUNCH_GRAPH;
}

static inline bool call_transfers(enum call_kind kind)
{
	return kind == CALL_WAIT_COPY || kind == CALL_HOST_COPY ||
	       (kind >= CALL_FILL_8 && kind <= CALL_COPY);
}

bool call_ends_capture(enum call_kind kind, CUresult result);

/* Enables the callback of every call that the session needs. Returns how many it enabled. */
unsigned calls_subscribe(CUpti_SubscriberHandle subscriber);

void calls_unsubscribe(CUpti_SubscriberHandle subscriber);

/* Never NULL. */
const struct call_rule *calls_rule(CUpti_CallbackId id);

/* The stream that this call means by `stream`. */
CUstream calls_resolve_stream(CUpti_CallbackId id, CUstream stream);

/* Whether a fill or copy names a stream. */
bool calls_is_asynchronous(CUpti_CallbackId id);
