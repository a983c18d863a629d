/* The driver double's calls for streams and events. */
#include <stdlib.h>

#include "proto/support/clock.h"
#include "tests/doubles/driver_queue.h"

struct CUevent_st {
	struct position position;
	/* As if the device did its work in no time. */
	int64_t recorded_ns;
};

CUresult cuCtxSynchronize(void)
{
	ENTER_BARE(cuCtxSynchronize);
	if (!context_status())
		queue_wait_for_context(context_current());
	return LEAVE(context_status());
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags)
{
	return queue_create_stream(phStream, !(Flags & CU_STREAM_NON_BLOCKING));
}

CUresult cuStreamDestroy(CUstream hStream)
{
	ENTER(cuStreamDestroy_v2, hStream);
	return LEAVE(queue_destroy_stream(hStream));
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx)
{
	return queue_context_of(hStream, pctx);
}

CUresult cuStreamSynchronize(CUstream hStream)
{
	ENTER(cuStreamSynchronize, hStream);
	return LEAVE(queue_wait_for_stream(hStream));
}

static CUresult query(const struct position *position)
{
	return queue_poll(position) ? context_status() : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamQuery(CUstream hStream)
{
	struct position end;

	ENTER(cuStreamQuery, hStream);
	CUresult result = queue_mark(hStream, NULL, &end);
	return LEAVE(result ? result : query(&end));
}

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr addr, cuuint32_t value, unsigned flags)
{
	ENTER(cuStreamWaitValue32_v2, stream, addr, value, flags);
	if (flags != CU_STREAM_WAIT_VALUE_EQ)
		return LEAVE(CUDA_ERROR_NOT_SUPPORTED);
	return LEAVE(queue_add(
		stream, (struct work){ .awaited = (unsigned *)addr, .awaited_value = value }));
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags)
{
	ENTER(cuStreamWaitEvent, hStream, hEvent, Flags);
	return LEAVE(hEvent ? queue_mark(hStream, &hEvent->position, NULL)
			    : CUDA_ERROR_INVALID_HANDLE);
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags)
{
	(void)Flags;
	if (context_status())
		return context_status();
	*phEvent = calloc(1, sizeof(**phEvent));
	return *phEvent ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuEventDestroy(CUevent hEvent)
{
	if (!hEvent)
		return CUDA_ERROR_INVALID_HANDLE;
	free(hEvent);
	return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream)
{
	ENTER(cuEventRecord, hEvent, hStream);
	if (hEvent)
		hEvent->recorded_ns = clock_now_ns();
	return LEAVE(hEvent ? queue_mark(hStream, NULL, &hEvent->position)
			    : CUDA_ERROR_INVALID_HANDLE);
}

CUresult cuCtxRecordEvent(CUcontext hCtx, CUevent hEvent)
{
	if (!hEvent || !hCtx->is_alive)
		return CUDA_ERROR_INVALID_HANDLE;
	graph_spoil_capture();
	hEvent->position = queue_end_of_context(hCtx);
	return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent hEvent)
{
	ENTER(cuEventQuery, hEvent);
	return LEAVE(query(&hEvent->position));
}

CUresult cuEventSynchronize(CUevent hEvent)
{
	ENTER(cuEventSynchronize, hEvent);
	queue_wait(&hEvent->position);
	return LEAVE(context_status());
}

CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart, CUevent hEnd)
{
	ENTER(cuEventElapsedTime, pMilliseconds, hStart, hEnd);
	*pMilliseconds = (float)((double)(hEnd->recorded_ns - hStart->recorded_ns) / NS_PER_MS);
	return LEAVE(query(&hEnd->position));
}
