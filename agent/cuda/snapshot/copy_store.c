#include "agent/cuda/snapshot/copy_store.h"

#include <search.h>

#include "agent/base/host_memory.h"
#include "agent/cuda/program/program.h"
#include "proto/support/pages.h"

#define COPY_ALIGNMENT 256
#define AUTOMATIC_HOST_SHARE 4
/* Other processes take memory too, such as the other ranks of a job, so the limit is reread. */
#define HOST_LIMIT_CHECK_BYTES (256UL << 20)

static int compare_contents(const void *left, const void *right)
{
	const struct content *a = left, *b = right;

	if (a->hash != b->hash)
		return a->hash < b->hash ? -1 : 1;
	if (a->size != b->size)
		return a->size < b->size ? -1 : 1;
	return a->is_aligned - b->is_aligned;
}

static size_t host_limit(const struct copy_store *store, size_t held_bytes)
{
	if (store->chosen_host_limit)
		return store->chosen_host_limit > 0 ? store->chosen_host_limit : 0;
	return (host_memory_available() + held_bytes) / AUTOMATIC_HOST_SHARE;
}

/* With room to give the copy its source's alignment, so that their hashes compare. */
static size_t device_bytes_of(size_t size)
{
	return (size / COPY_ALIGNMENT + 2) * COPY_ALIGNMENT;
}

static void destroy(struct copy_store *store, struct copy *copy)
{
	if (copy->is_findable)
		tdelete(copy, &store->by_content, compare_contents);
	if (copy->is_for_host)
		store->host_bytes -= copy->content.size;
	pages_free(copy->on_host, copy->content.size);
	free(copy);
}

void copy_store_drop_unused(struct copy_store *store)
{
	size_t kept = 0;

	for (size_t i = 0; i < store->copies.count; i++) {
		if (store->copies.items[i]->is_used)
			store->copies.items[kept++] = store->copies.items[i];
		else
			destroy(store, store->copies.items[i]);
	}
	store->filled_count = store->copies.count = kept;
}

void copy_store_open(struct copy_store *store, const struct context *context, size_t device_room)
{
	store->context = context;
	store->device_room = device_room;
	store->chosen_host_limit = context->program->settings->replay_host_bytes;
	store->knows_host_limit = false;
	for (size_t i = 0; i < store->copies.count; i++)
		store->copies.items[i]->is_used = false;
}

static CUdeviceptr allocate(struct copy_store *store, size_t size)
{
	CUdeviceptr buffer;

	if (!vector_reserve(&store->buffers) || api.cuMemAlloc(&buffer, size))
		return 0;
	return store->buffers.items[store->buffers.count++] = buffer;
}

CUdeviceptr copy_store_allocate(struct copy_store *store, size_t size)
{
	CUdeviceptr buffer = size <= store->device_room ? allocate(store, size) : 0;

	if (buffer)
		store->device_room -= size;
	return buffer;
}

const struct copy *copy_store_find(struct copy_store *store, struct content content)
{
	struct copy **found = tfind(&content, &store->by_content, compare_contents);

	if (!found)
		return NULL;
	(*found)->is_used = true;
	return *found;
}

static bool host_has_room(struct copy_store *store, size_t size)
{
	if (!store->knows_host_limit)
		store->host_limit = host_limit(store, store->host_bytes);
	store->knows_host_limit = true;
	return store->host_bytes + size <= store->host_limit;
}

static struct copy *add(struct copy_store *store, struct copy wanted)
{
	struct copy *copy = vector_reserve(&store->copies) ? malloc(sizeof(*copy)) : NULL;
	size_t size = wanted.content.size;

	if (!copy)
		return NULL;
	*copy = wanted;
	copy->is_used = true;
	if (copy->is_findable && !tsearch(copy, &store->by_content, compare_contents)) {
		free(copy);
		return NULL;
	}
	if (copy->is_for_host) {
		store->host_bytes += size;
	} else {
		store->device_room -= device_bytes_of(size);
		store->planned_device_bytes += device_bytes_of(size);
	}
	return store->copies.items[store->copies.count++] = copy;
}

const struct copy *copy_store_plan(struct copy_store *store, CUdeviceptr source,
				   struct content content, size_t spared_bytes)
{
	const struct copy *known = copy_store_find(store, content);
	bool fits_device = device_bytes_of(content.size) + spared_bytes <= store->device_room;
	bool is_for_host =
		!fits_device || (store->prefers_host && host_has_room(store, content.size));

	if (known || (is_for_host && !host_has_room(store, content.size)))
		return known;
	return add(store, (struct copy){ content, source, .is_for_host = is_for_host,
					 .is_kept = !fits_device, .is_findable = true });
}

const struct copy *copy_store_plan_unhashed(struct copy_store *store, CUdeviceptr source,
					    size_t size)
{
	if (device_bytes_of(size) > store->device_room)
		return NULL;
	return add(store, (struct copy){ .content.size = size, .source = source });
}

void copy_store_cancel(struct copy_store *store)
{
	while (store->copies.count > store->filled_count)
		destroy(store, store->copies.items[--store->copies.count]);
	store->device_room += store->planned_device_bytes;
	store->planned_device_bytes = 0;
}

static bool fill_on_device(struct copy_store *store)
{
	CUdeviceptr next = allocate(store, store->planned_device_bytes);

	if (!next)
		return false;
	store->planned_device_bytes = 0;
	for (size_t i = store->filled_count; i < store->copies.count; i++) {
		struct copy *copy = store->copies.items[i];

		if (copy->is_for_host)
			continue;
		copy->on_device = next + copy->source % COPY_ALIGNMENT;
		next += device_bytes_of(copy->content.size);
		if (api.cuMemcpyAsync(copy->on_device, copy->source, copy->content.size,
				      store->context->stream))
			return false;
	}
	return true;
}

static bool fill_on_host(struct copy_store *store)
{
	size_t unfilled_bytes = 0, unchecked_bytes = 0;

	for (size_t i = store->filled_count; i < store->copies.count; i++)
		if (store->copies.items[i]->is_for_host)
			unfilled_bytes += store->copies.items[i]->content.size;
	for (size_t i = store->filled_count; i < store->copies.count; i++) {
		struct copy *copy = store->copies.items[i];
		size_t size = copy->content.size, held_bytes = store->host_bytes - unfilled_bytes;

		if (!copy->is_for_host)
			continue;
		unchecked_bytes += size;
		if (unchecked_bytes > HOST_LIMIT_CHECK_BYTES &&
		    held_bytes > host_limit(store, held_bytes))
			return false;
		unchecked_bytes %= HOST_LIMIT_CHECK_BYTES + 1;
		if (!(copy->on_host = pages_allocate(size)))
			return false;
		/* A child of the program has no use for them, and its fork could fail on them. */
		madvise(copy->on_host, size, MADV_DONTFORK);
		if (api.cuMemcpyDtoHAsync(copy->on_host, copy->source, size,
					  store->context->stream))
			return false;
		unfilled_bytes -= size;
	}
	return true;
}

bool copy_store_fill(struct copy_store *store)
{
	if (store->filled_count == store->copies.count)
		return true;

	bool is_queued =
		(!store->planned_device_bytes || fill_on_device(store)) && fill_on_host(store);
	if (api.cuStreamSynchronize(store->context->stream) || !is_queued) {
		copy_store_cancel(store);
		return false;
	}
	store->filled_count = store->copies.count;
	return true;
}

bool copy_store_put_back(const struct copy_store *store, const struct copy *copy, CUdeviceptr to)
{
	CUstream stream = store->context->stream;

	return copy->on_host ? !api.cuMemcpyHtoDAsync(to, copy->on_host, copy->content.size, stream)
			     : !api.cuMemcpyAsync(to, copy->on_device, copy->content.size, stream);
}

void copy_store_close(struct copy_store *store)
{
	copy_store_cancel(store);
	for (size_t i = 0; i < store->copies.count; i++)
		store->copies.items[i]->is_used = store->copies.items[i]->is_kept;
	copy_store_drop_unused(store);
	while (store->buffers.count)
		api.cuMemFree(store->buffers.items[--store->buffers.count]);
}

bool copy_store_is_over_host_limit(const struct copy_store *store)
{
	return store->host_bytes && store->host_bytes > host_limit(store, store->host_bytes);
}

void copy_store_finish(struct copy_store *store)
{
	while (store->copies.count)
		destroy(store, store->copies.items[--store->copies.count]);
	free(store->copies.items);
	free(store->buffers.items);
	*store = (struct copy_store){ 0 };
}
