/* One call of the program, kept so that it can be issued again. */
#pragma once

#include <pthread.h>

#include "agent/cuda/driver/calls.h"
#include "agent/cuda/program/kernel.h"

/* The program's own arguments, valid during its call. */
struct launch_request {
	/* One of these two. Of a graph, the configuration has only the stream. */
	CUfunction handle;
	CUgraphExec graph;
	CUlaunchConfig config;
	bool is_cooperative;
	/* Of a graph's node, which takes no policy for the L2 cache from the stream. */
	const CUaccessPolicyWindow *policy;
	void **parameters;
	void **extra;
};

struct step {
	enum call_kind kind;

	/* A launch. The stream in its configuration is that of any kind of step. */
	struct kernel *kernel;
	CUlaunchConfig config;
	/* Also what an upload read. */
	unsigned char *arguments;
	void **argument_pointers;

	/* A fill or a copy. */
	CUdeviceptr to;
	CUdeviceptr from;
	unsigned value;
	size_t bytes;
	/* It has gaps, which `bytes` includes, so it cannot be issued. */
	bool is_strided;

	/* A graph, and its launches, fills and copies in an order in which they can run. */
	CUgraphExec graph;
	VECTOR(struct step) parts;
	/* Why the graph must be neither waited for nor repeated. */
	enum reason why_only_timed;
	/* Of a graph's launch: who captured it, or NULL. */
	const Acu__Caller *caller;

	CUevent event;
	CUcontext context;
	pthread_t thread;
	/* Of a launch or a graph in a window, or NULL. */
	struct rotation *rotation;
};

/* Where a step's work is queued. */
struct step_queue {
	CUcontext context;
	CUstream stream;
	/* Only for a per-thread default stream. */
	pthread_t thread;
};

static inline struct step_queue step_queue_of(const struct step *step)
{
	CUstream stream = step->config.hStream == CU_STREAM_LEGACY ? NULL : step->config.hStream;

	return (struct step_queue){ step->context, stream,
				    stream == CU_STREAM_PER_THREAD ? step->thread : 0 };
}

static inline bool step_queues_match(const struct step_queue *a, const struct step_queue *b)
{
	return a->context == b->context && a->stream == b->stream && a->thread == b->thread;
}

static inline bool step_is_work(const struct step *step)
{
	return call_launches(step->kind) || call_transfers(step->kind);
}

/* `function` may be a CUkernel too. */
static inline bool step_launches(const struct step *step, CUfunction function)
{
	return step->kernel &&
	       (step->kernel->handle == function || step->kernel->loaded == function);
}

static inline bool step_is_one_block(const struct step *step)
{
	return step->kernel && step->config.gridDimX == 1 && step->config.gridDimY == 1 &&
	       step->config.gridDimZ == 1;
}

/* A step that is not a graph is its own one part. */
static inline const struct step *step_first_part(const struct step *step)
{
	return step->parts.count ? step->parts.items : step;
}

static inline const struct step *step_parts_end(const struct step *step)
{
	return step->parts.count ? step->parts.items + step->parts.count : step + 1;
}

/* False if the driver is bound to refuse the call. */
bool launch_request_read(struct launch_request *request, enum call_kind kind,
			 const void *parameters);

/* False if the arguments are missing, or without memory. */
bool step_from_launch(struct step *step, struct kernel *kernel,
		      const struct launch_request *request);

/* For a call that orders, waits or transfers. */
struct step step_from_call(const struct call_type *type, const CUpti_CallbackData *call);

unsigned step_kernel_count(const struct step *step);

/* The aligned 64-bit words of a launch's arguments, or a transfer's two ends. Any may be a pointer.
 */
size_t step_word_count(const struct step *step);
CUdeviceptr step_word(const struct step *step, size_t index);

CUresult step_issue(const struct step *step, CUstream stream);
void step_finish(struct step *step);
