#include "agent/cuda/program/context.h"

#include "agent/cuda/program/program.h"
#include "proto/support/clock.h"

/* Even the shortest sleep is longer than many a launch, and would show in the program's timings. */
#define SPIN_NS (2 * NS_PER_MS)
#define POLL_NS (20 * NS_PER_US)

struct context *context_find(struct program *program, CUcontext handle)
{
	for (size_t i = 0; i < program->contexts.count; i++)
		if (program->contexts.items[i]->handle == handle)
			return program->contexts.items[i];

	struct context *context = calloc(1, sizeof(*context));
	if (!context || !vector_push(&program->contexts, context)) {
		free(context);
		return NULL;
	}
	context->program = program;
	context->handle = handle;
	if (api.cuptiGetContextId)
		api.cuptiGetContextId(handle, &context->id);
	return context;
}

void context_forget(struct program *program, CUcontext handle)
{
	for (size_t i = 0; i < program->contexts.count; i++) {
		if (program->contexts.items[i]->handle == handle) {
			free(program->contexts.items[i]);
			program->contexts.items[i] =
				program->contexts.items[--program->contexts.count];
			return;
		}
	}
}

void context_visit_all(struct program *program, void (*visit)(struct context *context))
{
	for (size_t i = 0; i < program->contexts.count; i++) {
		if (context_enter(program->contexts.items[i]->handle)) {
			visit(program->contexts.items[i]);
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

bool context_has_stream(struct context *context)
{
	return context->stream || !api.cuStreamCreate(&context->stream, CU_STREAM_NON_BLOCKING);
}

CUfunction context_load_kernel(const char *source, const char *name)
{
	CUfunction kernel;
	CUmodule module;

	if (api.cuModuleLoadData(&module, source) || api.cuModuleGetFunction(&kernel, module, name))
		return NULL;
	return kernel;
}

/* A context that has failed runs nothing more, so its work counts as finished. */
bool context_await_event(CUevent event, int64_t wait_ns)
{
	for (int64_t begun_ns = clock_now_ns(); api.cuEventQuery(event) == CUDA_ERROR_NOT_READY;) {
		int64_t waited_ns = clock_now_ns() - begun_ns;

		if (waited_ns >= wait_ns)
			return false;
		if (waited_ns > SPIN_NS)
			clock_sleep_ns(POLL_NS);
	}
	return true;
}

static bool drain_current(CUcontext handle, int64_t deadline_ns)
{
	CUevent event;

	if (api.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING))
		return true;

	bool is_drained = api.cuCtxRecordEvent(handle, event) ||
			  context_await_event(event, deadline_ns - clock_now_ns());
	api.cuEventDestroy(event);
	return is_drained;
}

bool context_drain_all(struct program *program, int64_t wait_ns)
{
	int64_t deadline_ns = clock_now_ns() + wait_ns;
	bool drained = true;

	for (size_t i = 0; drained && i < program->contexts.count; i++) {
		if (!context_enter(program->contexts.items[i]->handle))
			continue;
		drained = drain_current(program->contexts.items[i]->handle, deadline_ns);
		context_leave();
	}
	program->may_be_blocked = !drained;
	if (drained && call_lock_is_quiet(&program->lock))
		pauses_note_idle(&program->pauses);
	return drained;
}

bool context_try_drain(struct program *program, int64_t wait_ns)
{
	bool may_be_blocked = program->may_be_blocked;

	if (call_lock_is_quiet(&program->lock) && context_drain_all(program, wait_ns))
		return true;
	program->may_be_blocked = may_be_blocked;
	return false;
}
