/* How each driver call bears on a replay window. */
#pragma once

#include "agent/cuda/api.h"

enum call_kind {
	/* The default: it closes the window, and may block. */
	CALL_CLOSING,
	/* It neither changes what a kernel sees nor waits for the GPU. We do not even hear of it.
	 */
	CALL_HARMLESS,
	/* Harmless, once its hook has seen it. */
	CALL_OBSERVED,
	/* Closing, and tells the program that earlier launches have finished. */
	CALL_WAITING,
	/* Closing, and queues work that may wait for another process, so the lease goes back. */
	CALL_FOREIGN_WORK,
	CALL_UNPROFILED_LAUNCH,
	CALL_LAUNCH,
	CALL_LAUNCH_EX,
	CALL_LAUNCH_COOPERATIVE,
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
	/* For the memory map, under the gate: on entry, and on exit after success. */
	void (*before)(const CUpti_CallbackData *call);
	void (*after)(const CUpti_CallbackData *call);
	/* How much GPU memory the call asks for. */
	size_t (*demand)(const CUpti_CallbackData *call);
};

/* Enables the callback of every call that is not harmless. Returns how many it enabled. */
unsigned calls_subscribe(CUpti_SubscriberHandle subscriber);

void calls_unsubscribe(CUpti_SubscriberHandle subscriber);

/* Never NULL. */
const struct call_rule *calls_rule(CUpti_CallbackId id);

bool calls_use_per_thread_stream(CUpti_CallbackId id);
