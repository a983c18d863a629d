/* The target's contexts, and what the agent keeps in each. */
#pragma once

#include <stdatomic.h>

#include "agent/cuda/counters/device_plan.h"

#define WHY_EXITING "the program was exiting, and CUPTI had shut its counters down"

struct context {
	CUcontext handle;
	uint32_t id;
	/* NULL until a launch in it is profiled. */
	const struct device *device;
	/* Made by context_prepare_replay(). They go when the context does. */
	CUstream stream;
	CUfunction sweep_kernel;
	CUfunction patch_kernel;
	CUfunction search_kernel;
	/* Room for one job of any of these kernels. */
	CUdeviceptr job;
	/* See cache.h. Zero until it is needed. */
	CUdeviceptr eviction_buffer;
	/* CUPTI has state for counting instructions in it. */
	bool has_counted_instructions;
};

/* Stream captures in progress. Meanwhile, nearly any driver call of ours would spoil them. */
extern unsigned context_capture_count;

/* Green contexts share a context's memory but not its queue of work. */
extern bool context_has_green_ones;

/* CUPTI's exit handlers may have run, after which only its callbacks and activity records work. */
extern bool context_is_exiting;

/* Queued work may be waiting for the host. A drain sets or clears it. */
extern atomic_bool context_may_be_stalled;

/* Adds the context if it is new. NULL without memory. */
struct context *context_find(CUcontext handle);
void context_forget(CUcontext handle);

/* Calls `visit` with each context current in turn. */
void context_visit_all(void (*visit)(struct context *context));

/* Makes the context current until context_leave(). */
bool context_enter(CUcontext handle);
void context_leave(void);

/* Work goes to the context of its stream, which need not be the current one. */
CUcontext context_of_stream(CUstream stream, CUcontext current);

/* The context must be current. */
bool context_prepare_replay(struct context *context);

/* From PTX, into the current context. NULL if that fails. */
CUfunction context_load_kernel(const char *source, const char *name);

/* Polls, because work may be waiting for the very call that we are holding up. */
bool context_drain_all(int64_t deadline_ns);
