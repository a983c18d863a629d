#include "agent/cuda/snapshot/host_snapshot.h"

#include <string.h>

#include "agent/base/threads.h"
#include "agent/cuda/program/program.h"

#define COPIES 3
/* The widest store of a thread. A result that varies does so within it. */
#define WORD_BYTES 16
#define CHUNK_BYTES (1UL << 20)

void host_snapshot_remember(struct host_snapshot *host, const struct region *region)
{
	size_t count = host->missed_write_count;

	if (!count || host->missed_writes[(count - 1) % HOST_MISSED_WRITES_MAX] != region->start)
		host->missed_writes[host->missed_write_count++ % HOST_MISSED_WRITES_MAX] =
			region->start;
}

bool host_snapshot_covers(const struct host_snapshot *host, const struct region *region)
{
	for (size_t i = 0; i < host->jobs.count; i++)
		if (host->jobs.items[i].live == region->start)
			return true;
	return false;
}

static bool cover(struct host_snapshot *host, CUdeviceptr address, size_t *budget)
{
	const struct region *region = memory_find(&host->context->program->memory, address);
	CUdeviceptr copies;

	if (!region || !memory_is_the_hosts(region) || region->is_exported ||
	    !memory_is_visible(region, host->context) || host_snapshot_covers(host, region))
		return true;
	if (region->size > *budget / COPIES || !vector_reserve(&host->jobs) ||
	    api.cuMemAlloc(&copies, COPIES * region->size))
		return false;
	*budget -= COPIES * region->size;
	host->jobs.items[host->jobs.count++] =
		(struct byte_restore_job){ region->start, copies, copies + region->size,
					   copies + 2 * region->size, .size = region->size };
	return true;
}

enum reason host_snapshot_open(struct host_snapshot *host, struct context *context,
			       const struct step *step, size_t *budget)
{
	host->context = context;
	for (const struct step *part = step_first_part(step); part < step_parts_end(step); part++)
		for (size_t i = 0; i < step_word_count(part); i++)
			if (!cover(host, step_word(part, i), budget))
				return REASON_NO_ROOM_FOR_HOST;
	/* What does not fit is hashed instead, and may well be left alone. */
	for (size_t i = 0; i < HOST_MISSED_WRITES_MAX; i++)
		cover(host, host->missed_writes[i], budget);
	return NO_REASON;
}

static bool copy_live(const struct host_snapshot *host, const struct byte_restore_job *job,
		      CUdeviceptr to)
{
	return !api.cuMemcpyAsync(to, job->live, job->size, host->context->stream) &&
	       !api.cuStreamSynchronize(host->context->stream);
}

enum reason host_snapshot_before_run(struct host_snapshot *host)
{
	for (size_t i = 0; i < host->jobs.count; i++)
		if (!copy_live(host, &host->jobs.items[i], host->jobs.items[i].before))
			return REASON_HOST_SAVE_FAILED;
	return NO_REASON;
}

enum reason host_snapshot_after_run(struct host_snapshot *host)
{
	if (!host->jobs.count)
		return NO_REASON;
	if (api.cuCtxSynchronize())
		return REASON_HOST_SAVE_FAILED;
	for (size_t i = 0; i < host->jobs.count; i++)
		if (!copy_live(host, &host->jobs.items[i], host->jobs.items[i].after))
			return REASON_HOST_SAVE_FAILED;
	return NO_REASON;
}

/* `chunks` has room for the three copies of `size` bytes. */
static bool adopt_distant_in_chunk(CUstream stream, const struct byte_restore_job *job,
				   size_t offset, size_t size, uint8_t *chunks)
{
	uint8_t *before = chunks, *after = chunks + size, *now = chunks + 2 * size;
	bool has_changed = false;

	if (api.cuMemcpyDtoHAsync(before, job->before + offset, size, stream) ||
	    api.cuMemcpyDtoHAsync(after, job->after + offset, size, stream) ||
	    api.cuMemcpyDtoHAsync(now, job->now + offset, size, stream) ||
	    api.cuStreamSynchronize(stream))
		return false;
	for (size_t at = 0; at < size; at += WORD_BYTES) {
		size_t length = size - at < WORD_BYTES ? size - at : WORD_BYTES;

		if (memcmp(before + at, after + at, length) != 0 ||
		    !memcmp(now + at, after + at, length))
			continue;
		memcpy(before + at, now + at, length);
		memcpy(after + at, now + at, length);
		has_changed = true;
	}
	return !has_changed ||
	       (!api.cuMemcpyHtoDAsync(job->before + offset, before, size, stream) &&
		!api.cuMemcpyHtoDAsync(job->after + offset, after, size, stream) &&
		!api.cuStreamSynchronize(stream));
}

/* Takes the changes to words that the program's run left alone into both copies, so they stay. */
static bool adopt_distant_changes(const struct host_snapshot *host,
				  const struct byte_restore_job *job)
{
	uint8_t *chunks = malloc(COPIES * CHUNK_BYTES);
	bool is_adopted = chunks != NULL;

	for (size_t at = 0; is_adopted && at < job->size; at += CHUNK_BYTES)
		is_adopted = adopt_distant_in_chunk(
			host->context->stream, job, at,
			job->size - at < CHUNK_BYTES ? job->size - at : CHUNK_BYTES, chunks);
	free(chunks);
	return is_adopted;
}

/*
 * A replay that repeated every change of the program's run is taken to have made no other, so the
 * rest are the host's and stay. One that did not may have written anywhere, unless another thread
 * has run, whose writes must not be lost.
 */
static bool restore_bytes(struct host_snapshot *host, bool is_rewind, int64_t others_time_ns)
{
	bool is_patched = true;

	for (size_t i = 0; i < host->jobs.count; i++) {
		struct byte_restore_job job = host->jobs.items[i];
		bool is_compared =
			copy_live(host, &job, job.now) && byte_restore_run(host->context, &job);

		if (is_compared && job.has_strayed && threads_others_time_ns() != others_time_ns)
			is_compared = adopt_distant_changes(host, &job);
		job.target = is_rewind ? job.before : job.after;
		is_patched &= is_compared && byte_restore_run(host->context, &job);
	}
	return is_patched;
}

bool host_snapshot_rewind(struct host_snapshot *host, int64_t others_time_ns)
{
	return restore_bytes(host, true, others_time_ns);
}

bool host_snapshot_restore(struct host_snapshot *host, int64_t others_time_ns)
{
	return restore_bytes(host, false, others_time_ns);
}

void host_snapshot_close(struct host_snapshot *host)
{
	while (host->jobs.count)
		api.cuMemFree(host->jobs.items[--host->jobs.count].before);
}
