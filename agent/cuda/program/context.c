#include "agent/cuda/program/context.h"

#include "agent/base/vector.h"
#include "agent/cuda/kernels/hash.h"
#include "proto/support/clock.h"

#define DRAIN_POLL_NS (20 * NS_PER_US)
#define JOB_BYTES 256

unsigned context_capture_count;
bool context_has_green_ones;
bool context_is_exiting;
atomic_bool context_may_be_stalled;

static VECTOR(struct context *) contexts;

struct context *context_find(CUcontext handle)
{
	for (size_t i = 0; i < contexts.count; i++)
		if (contexts.items[i]->handle == handle)
			return contexts.items[i];

	struct context *context = calloc(1, sizeof(*context));
	if (!context || !vector_push(&contexts, context)) {
		free(context);
		return NULL;
	}
	context->handle = handle;
	if (api.cuptiGetContextId)
		api.cuptiGetContextId(handle, &context->id);
	return context;
}

void context_forget(CUcontext handle)
{
	for (size_t i = 0; i < contexts.count; i++) {
		if (contexts.items[i]->handle == handle) {
			free(contexts.items[i]);
			contexts.items[i] = contexts.items[--contexts.count];
			return;
		}
	}
}

void context_visit_all(void (*visit)(struct context *context))
{
	for (size_t i = 0; i < contexts.count; i++) {
		if (context_enter(contexts.items[i]->handle)) {
			visit(contexts.items[i]);
			context_leave();
		}
	}
}

bool context_enter(CUcontext handle)
{
	return !api.cuCtxPushCurrent(handle);
}

void context_leave(void)
{
	CUcontext left;

	api.cuCtxPopCurrent(&left);
}

CUcontext context_of_stream(CUstream stream, CUcontext current)
{
	CUcontext owner;

	return stream && api.cuStreamGetCtx && !api.cuStreamGetCtx(stream, &owner) ? owner
										   : current;
}

CUfunction context_load_kernel(const char *source, const char *name)
{
	CUfunction kernel;
	CUmodule module;

	if (api.cuModuleLoadData(&module, source) || api.cuModuleGetFunction(&kernel, module, name))
		return NULL;
	return kernel;
}

bool context_prepare_replay(struct context *context)
{
	if (!context->stream && api.cuStreamCreate(&context->stream, CU_STREAM_NON_BLOCKING))
		return false;
	if (!context->job && api.cuMemAlloc(&context->job, JOB_BYTES))
		return false;
	if (!context->sweep_kernel)
		context->sweep_kernel = sweep_load_kernel();
	return context->sweep_kernel != NULL;
}

/* A context that has failed runs nothing more, so it counts as drained. */
static bool drain_current(CUcontext handle, int64_t deadline_ns)
{
	CUevent event;

	if (api.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING))
		return true;

	CUresult result = api.cuCtxRecordEvent(handle, event);
	while (!result && (result = api.cuEventQuery(event)) == CUDA_ERROR_NOT_READY &&
	       clock_now_ns() < deadline_ns) {
		clock_sleep_ns(DRAIN_POLL_NS);
		result = CUDA_SUCCESS;
	}
	api.cuEventDestroy(event);
	return result != CUDA_ERROR_NOT_READY;
}

bool context_drain_all(int64_t deadline_ns)
{
	bool drained = true;

	for (size_t i = 0; drained && i < contexts.count; i++) {
		if (!context_enter(contexts.items[i]->handle))
			continue;
		drained = drain_current(contexts.items[i]->handle, deadline_ns);
		context_leave();
	}
	context_may_be_stalled = !drained;
	return drained;
}
