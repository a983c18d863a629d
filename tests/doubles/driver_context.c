/* The driver double's contexts. A new one takes the handle of one that has ended, if it can. */
#include <pthread.h>

#include "tests/doubles/driver_queue.h"
#include "tests/doubles/presence.h"

#define STACK_DEPTH 16

/* The first is the primary one. */
static struct CUctx_st contexts[CONTEXTS_MAX];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned living_count;
static _Thread_local CUcontext stack[STACK_DEPTH];
static _Thread_local size_t depth;

CUcontext context_current(void)
{
	return depth ? stack[depth - 1] : NULL;
}

unsigned context_index(CUcontext context)
{
	return context - contexts;
}

CUresult context_status(void)
{
	CUcontext context = context_current();

	if (!context)
		return CUDA_ERROR_INVALID_CONTEXT;
	if (!context->is_alive)
		return CUDA_ERROR_CONTEXT_IS_DESTROYED;
	return context->has_faulted ? CUDA_ERROR_LAUNCH_FAILED : CUDA_SUCCESS;
}

/* Takes the first free one of `count`, and pushes it. */
static CUcontext begin(CUcontext context, size_t count)
{
	pthread_mutex_lock(&lock);
	for (; count && context->is_alive; count--)
		context++;
	if (count) {
		*context = (struct CUctx_st){ .is_alive = true };
		if (!living_count++)
			presence_show(true);
	}
	pthread_mutex_unlock(&lock);
	if (!count)
		return NULL;
	cuCtxPushCurrent(context);
	trace_resource(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, context, NULL);
	return context;
}

static void end(CUcontext context)
{
	trace_resource(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, context, NULL);
	queue_end_context(context);
	if (driver_observer.on_context_end)
		driver_observer.on_context_end(context);
	memory_release_all(context);
	pthread_mutex_lock(&lock);
	context->is_alive = false;
	if (!--living_count)
		presence_show(false);
	pthread_mutex_unlock(&lock);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
	ENTER(cuDevicePrimaryCtxRetain, pctx, dev);
	if (begin(contexts, 1))
		depth--;
	*pctx = contexts;
	contexts->references++;
	return LEAVE(CUDA_SUCCESS);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned *flags, int *active)
{
	ENTER(cuDevicePrimaryCtxGetState, dev, flags, active);
	*flags = 0;
	*active = contexts->is_alive;
	return LEAVE(CUDA_SUCCESS);
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev)
{
	ENTER(cuDevicePrimaryCtxRelease_v2, dev);
	if (!contexts->is_alive)
		return LEAVE(CUDA_ERROR_INVALID_CONTEXT);
	if (!--contexts->references)
		end(contexts);
	return LEAVE(CUDA_SUCCESS);
}

CUresult cuDevicePrimaryCtxReset(CUdevice dev)
{
	ENTER(cuDevicePrimaryCtxReset_v2, dev);
	if (contexts->is_alive)
		end(contexts);
	return LEAVE(CUDA_SUCCESS);
}

CUresult cuCtxCreate_v4(CUcontext *pctx, CUctxCreateParams *ctxCreateParams, unsigned flags,
			CUdevice dev)
{
	ENTER(cuCtxCreate_v4, pctx, ctxCreateParams, flags, dev);
	*pctx = begin(contexts + 1, CONTEXTS_MAX - 1);
	return LEAVE(*pctx ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY);
}

CUresult cuCtxDestroy(CUcontext ctx)
{
	ENTER(cuCtxDestroy_v2, ctx);
	if (!ctx || ctx == contexts || !ctx->is_alive)
		return LEAVE(CUDA_ERROR_INVALID_CONTEXT);
	end(ctx);
	if (context_current() == ctx)
		depth--;
	return LEAVE(CUDA_SUCCESS);
}

CUresult cuCtxPushCurrent(CUcontext ctx)
{
	if (!ctx || !ctx->is_alive || depth == STACK_DEPTH)
		return CUDA_ERROR_INVALID_CONTEXT;
	stack[depth++] = ctx;
	return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx)
{
	if (!depth)
		return CUDA_ERROR_INVALID_CONTEXT;
	if (pctx)
		*pctx = context_current();
	depth--;
	return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx)
{
	cuCtxPopCurrent(NULL);
	return ctx ? cuCtxPushCurrent(ctx) : CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
	*pctx = context_current();
	return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
	*device = 0;
	return depth ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}
