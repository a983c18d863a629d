#include "agent/cuda/replay/call_log.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

bool call_log_reserve(struct call_log *log, size_t most_steps)
{
	return log->steps.count < most_steps && vector_reserve(&log->steps);
}

void call_log_append(struct call_log *log, struct step *step)
{
	log->steps.items[log->steps.count++] = *step;
	*step = (struct step){ 0 };
}

static bool try_append(struct call_log *log, struct step *step, size_t most_steps)
{
	if (!call_log_reserve(log, most_steps))
		return false;
	call_log_append(log, step);
	return true;
}

bool call_log_append_call(struct call_log *log, const struct call_type *type, struct step *step,
			  size_t most_steps)
{
	struct step wait = { CALL_WAIT_STREAM, .config.hStream = step->config.hStream,
			     .context = step->context, .thread = step->thread };
	enum call_kind kind = type->rule->kind;
	bool has_blocked =
		(kind == CALL_WAIT_COPY || kind == CALL_HOST_COPY) && !type->is_asynchronous;

	return try_append(log, step, most_steps) &&
	       (!has_blocked || try_append(log, &wait, most_steps));
}

static bool is_on_host(const struct memory_map *map, CUdeviceptr address)
{
	const struct region *region = memory_find(map, address);
	unsigned type;

	if (region)
		return region->kind == REGION_PINNED;
	return api.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) !=
	       CUDA_SUCCESS;
}

/* Whether the bytes of an upload are not yet what the GPU will read. */
static bool follows_download(struct call_log *log, const struct step *upload)
{
	for (size_t i = 0; i < log->downloads.count; i++) {
		const struct download *download = &log->downloads.items[i];

		if (download->start >= upload->from + upload->bytes ||
		    upload->from >= download->start + download->bytes)
			continue;
		if ((download->queue.thread && download->queue.thread != pthread_self()) ||
		    api.cuStreamQuery(download->queue.stream))
			return true;
		log->downloads.items[i--] = log->downloads.items[--log->downloads.count];
	}
	return false;
}

/* False for a source that is not all there, where the driver would only refuse the call. */
static bool read_upload(const struct memory_map *map, struct step *step)
{
	const struct region *pinned = memory_find(map, step->from);
	const struct iovec ours = { step->arguments, step->bytes };
	const struct iovec theirs = { (void *)step->from, step->bytes };

	if (!pinned || step->bytes > pinned->start + pinned->size - step->from) {
		ssize_t count = process_vm_readv(getpid(), &ours, 1, &theirs, 1, 0);

		/* A sandbox may forbid the call. */
		if (count >= 0 || errno == EFAULT)
			return count == (ssize_t)step->bytes;
	}
	memcpy(ours.iov_base, theirs.iov_base, step->bytes);
	return true;
}

enum reason call_log_detach_from_host(struct call_log *log, const struct memory_map *map,
				      struct step *step, size_t most_bytes, bool repeats_downloads)
{
	bool is_upload = step->kind == CALL_COPY && step->from && is_on_host(map, step->from);
	bool is_download = step->kind == CALL_COPY && is_on_host(map, step->to);
	const struct download download = { step->to, step->bytes, step_queue_of(step) };

	/* One to pageable memory is over when its call returns. */
	if (is_download && memory_find(map, step->to) && !vector_push(&log->downloads, download))
		return REASON_NO_MEMORY_TO_REPLAY;
	if (is_download && !repeats_downloads) {
		*step = (struct step){ CALL_HARMLESS, .config = step->config,
				       .context = step->context, .thread = step->thread };
		return NO_REASON;
	}
	if (!is_upload && !is_download)
		return NO_REASON;
	if (step->bytes > most_bytes - log->host_bytes)
		return REASON_RANGE_COPIES_TOO_MUCH;
	if (is_upload && follows_download(log, step))
		return REASON_UPLOAD_AHEAD;
	if (is_upload) {
		step->arguments = malloc(step->bytes + 1);
		if (!step->arguments)
			return REASON_NO_MEMORY_TO_REPLAY;
		if (!read_upload(map, step))
			return REASON_COPIES_PAGEABLE;
		step->from = 0;
	}
	if (is_download)
		step->to = 0;
	log->host_bytes += step->bytes;
	return NO_REASON;
}

static void *find_stand_in(const stand_ins *list, uintptr_t theirs)
{
	for (size_t i = list->count; i > 0; i--)
		if (list->items[i - 1].theirs == theirs)
			return list->items[i - 1].ours;
	return NULL;
}

static bool replace_event(struct call_log *log, struct step *step)
{
	CUevent ours = find_stand_in(&log->events, (uintptr_t)step->event);

	if (!ours && step->kind == CALL_RECORD_EVENT) {
		if (!vector_reserve(&log->events) ||
		    api.cuEventCreate(&ours, CU_EVENT_DISABLE_TIMING))
			return false;
		log->events.items[log->events.count++] =
			(struct stand_in){ (uintptr_t)step->event, ours };
	}
	/* What was recorded before the window or range had finished when it began. */
	if (!ours)
		step->kind = CALL_HARMLESS;
	step->event = ours;
	return true;
}

static bool replace_stream(struct call_log *log, struct step *step)
{
	CUstream ours = find_stand_in(&log->streams, step->thread);

	if (!ours) {
		if (!vector_reserve(&log->streams) || api.cuStreamCreate(&ours, CU_STREAM_DEFAULT))
			return false;
		log->streams.items[log->streams.count++] = (struct stand_in){ step->thread, ours };
	}
	step->config.hStream = ours;
	return true;
}

/* Pinned, so that no copy holds up the steps after it. */
static void stage(struct call_log *log, struct step *step, size_t *offset)
{
	CUdeviceptr place = (CUdeviceptr)log->staging + *offset;

	if (step->arguments)
		memcpy(log->staging + *offset, step->arguments, step->bytes);
	if (!step->bytes || (!step->from && !step->to))
		step->kind = CALL_HARMLESS;
	*(step->from ? &step->to : &step->from) = place;
	*offset += step->bytes;
}

bool call_log_stage(struct call_log *log)
{
	size_t offset = 0;

	if (log->host_bytes && api.cuMemHostAlloc((void **)&log->staging, log->host_bytes, 0))
		return false;
	for (size_t i = 0; i < log->steps.count; i++) {
		struct step *step = &log->steps.items[i];

		if (step->kind == CALL_COPY && (!step->from || !step->to))
			stage(log, step, &offset);
	}
	return true;
}

bool call_log_prepare(struct call_log *log)
{
	for (size_t i = 0; i < log->steps.count; i++) {
		struct step *step = &log->steps.items[i];

		if ((step->event && !replace_event(log, step)) ||
		    (step->config.hStream == CU_STREAM_PER_THREAD && !replace_stream(log, step)))
			return false;
	}
	return call_log_stage(log);
}

bool call_log_issue(const struct call_log *log, size_t first_step, size_t end_step)
{
	for (size_t i = first_step; i < end_step; i++)
		if (step_issue(&log->steps.items[i], log->steps.items[i].config.hStream))
			return false;
	return true;
}

bool call_log_uses_stream(const struct call_log *log, CUstream stream)
{
	for (size_t i = 0; i < log->steps.count; i++)
		if (log->steps.items[i].config.hStream == stream)
			return true;
	/* One whose call failed has no step. */
	for (size_t i = 0; i < log->downloads.count; i++)
		if (log->downloads.items[i].queue.stream == stream)
			return true;
	return false;
}

bool call_log_uses_function(const struct call_log *log, CUfunction function)
{
	for (const struct step *step = log->steps.items; step < log->steps.items + log->steps.count;
	     step++)
		for (const struct step *part = step_first_part(step); part < step_parts_end(step);
		     part++)
			if (step_launches(part, function))
				return true;
	return false;
}

void call_log_clear(struct call_log *log)
{
	while (log->events.count)
		api.cuEventDestroy(log->events.items[--log->events.count].ours);
	while (log->streams.count)
		api.cuStreamDestroy(log->streams.items[--log->streams.count].ours);
	if (log->staging)
		api.cuMemFreeHost(log->staging);
	while (log->steps.count)
		step_finish(&log->steps.items[--log->steps.count]);
	free(log->steps.items);
	free(log->downloads.items);
	free(log->events.items);
	free(log->streams.items);
	*log = (struct call_log){ 0 };
}
