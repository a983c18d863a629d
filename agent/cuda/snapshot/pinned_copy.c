#include "agent/cuda/snapshot/pinned_copy.h"

#include <string.h>

#include "agent/base/threads.h"
#include "agent/cuda/program/program.h"

/* Every window pays for the copy, which crosses the bus. */
#define COPIED_BYTES_MAX (8UL << 30)
#define CHUNK_BYTES (1UL << 20)

/* Declares `region`. What is exported changes without a thread of this process. */
#define EACH_PINNED(context)                                                               \
	for (const struct region *region = (context)->program->memory.regions.items,       \
				 *end = region + (context)->program->memory.regions.count; \
	     region < end; region++)                                                       \
		if (region->kind == REGION_PINNED && !region->is_exported &&               \
		    memory_is_visible(region, context))

struct pinned_copy pinned_copy_take(struct copy_store *store)
{
	const struct context *context = store->context;
	struct pinned_copy copy = { context, .others_time_ns = threads_others_time_ns() };
	size_t size = 0;

	EACH_PINNED (context)
		size += region->size;

	CUdeviceptr start = size && size <= COPIED_BYTES_MAX ? copy_store_allocate(store, size) : 0;
	CUdeviceptr next = start;
	EACH_PINNED (context) {
		if (!start || api.cuMemcpyAsync(next, region->start, region->size, context->stream))
			return copy;
		next += region->size;
	}
	if (!api.cuStreamSynchronize(context->stream))
		copy.bytes = start;
	return copy;
}

/* `chunks` has room for twice the size. */
static bool put_back_chunk(const struct pinned_copy *copy, CUdeviceptr live, CUdeviceptr saved,
			   size_t size, uint8_t *chunks)
{
	CUstream stream = copy->context->stream;

	if (api.cuMemcpyDtoHAsync(chunks, saved, size, stream) ||
	    api.cuMemcpyDtoHAsync(chunks + size, live, size, stream) ||
	    api.cuStreamSynchronize(stream))
		return false;
	if (!memcmp(chunks, chunks + size, size))
		return true;
	return threads_were_idle_since(copy->others_time_ns) &&
	       !api.cuMemcpyAsync(live, saved, size, stream) && !api.cuStreamSynchronize(stream);
}

bool pinned_copy_put_back(const struct pinned_copy *copy)
{
	uint8_t *chunks = malloc(2 * CHUNK_BYTES);
	CUdeviceptr saved = copy->bytes;
	bool is_whole = true;

	EACH_PINNED (copy->context) {
		is_whole = is_whole && chunks && copy->bytes;
		for (size_t at = 0; is_whole && at < region->size; at += CHUNK_BYTES)
			is_whole = put_back_chunk(
				copy, region->start + at, saved + at,
				region->size - at < CHUNK_BYTES ? region->size - at : CHUNK_BYTES,
				chunks);
		saved += region->size;
	}
	free(chunks);
	return is_whole;
}
