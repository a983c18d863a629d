#include "agent/cuda/program/memory.h"

#include <string.h>

#include "agent/base/vector.h"

static VECTOR(struct region) regions;
static uint64_t last_serial;
static bool may_have_stale_globals;
static const char *why_given_up;

static size_t first_ending_after(CUdeviceptr address)
{
	size_t low = 0;
	size_t high = regions.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (regions.items[middle].start + regions.items[middle].size > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

void memory_remove(CUdeviceptr start, size_t size)
{
	size_t first = first_ending_after(start);
	size_t end = first;

	while (end < regions.count && regions.items[end].start < start + size)
		end++;
	if (end == first)
		return;
	memmove(regions.items + first, regions.items + end,
		(regions.count - end) * sizeof(*regions.items));
	regions.count -= end - first;
}

void memory_add(struct region region)
{
	if (!region.start || !region.size)
		return;
	memory_remove(region.start, region.size);
	if (!vector_reserve(&regions)) {
		memory_give_up("not replayed, as the host ran out of memory");
		return;
	}

	size_t index = first_ending_after(region.start);
	memmove(regions.items + index + 1, regions.items + index,
		(regions.count++ - index) * sizeof(region));
	region.serial = ++last_serial;
	regions.items[index] = region;
}

void memory_add_allocation(CUdeviceptr start, size_t size, CUcontext context, bool is_global)
{
	struct region region = {
		.start = start, .size = size, .context = context, .is_global = is_global
	};
	const struct region *known = memory_find(start);
	unsigned type = 0;
	unsigned is_managed = 0;

	if (!start || !size ||
	    (is_global && known && known->is_global && known->start == start &&
	     known->size == size))
		return;
	if (api.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, start) ||
	    api.cuPointerGetAttribute(&is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, start) ||
	    api.cuPointerGetAttribute(&region.device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, start)) {
		memory_give_up("not replayed, as the driver would not describe an allocation");
		return;
	}
	if (is_managed)
		region.kind = REGION_MANAGED;
	else if (type == CU_MEMORYTYPE_HOST)
		region.kind = REGION_PINNED;

	/* Pinned memory can have another address on the GPU than on the host. */
	if (region.kind == REGION_PINNED &&
	    api.cuPointerGetAttribute(&region.start, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, start))
		return;
	memory_add(region);
}

static void keep_only(bool (*is_kept)(const struct region *region, CUcontext context),
		      CUcontext context)
{
	size_t kept = 0;

	for (size_t i = 0; i < regions.count; i++)
		if (is_kept(&regions.items[i], context))
			regions.items[kept++] = regions.items[i];
	regions.count = kept;
}

static bool outlives(const struct region *region, CUcontext context)
{
	return region->context != context;
}

void memory_remove_context(CUcontext context)
{
	keep_only(outlives, context);
}

static bool is_still_there(const struct region *region, CUcontext unused)
{
	CUdeviceptr start = 0;
	size_t size = 0;
	(void)unused;

	return !region->is_global ||
	       (!api.cuPointerGetAttribute(&start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
					   region->start) &&
		!api.cuPointerGetAttribute(&size, CU_POINTER_ATTRIBUTE_RANGE_SIZE, region->start) &&
		start + size >= region->start + region->size);
}

void memory_distrust_globals(void)
{
	may_have_stale_globals = true;
}

void memory_drop_stale_globals(void)
{
	if (may_have_stale_globals)
		keep_only(is_still_there, NULL);
	may_have_stale_globals = false;
}

struct region *memory_find(CUdeviceptr address)
{
	size_t index = first_ending_after(address);

	return index < regions.count && regions.items[index].start <= address
		       ? &regions.items[index]
		       : NULL;
}

const struct region *memory_first_ending_after(CUdeviceptr address)
{
	return regions.items + first_ending_after(address);
}

struct region *memory_regions(size_t *count)
{
	*count = regions.count;
	return regions.items;
}

bool memory_is_visible(const struct region *region, const struct context *context)
{
	bool is_own = region->context == context->handle;
	CUdeviceptr address;

	if (region->kind == REGION_MANAGED)
		return true;
	if (region->kind != REGION_PINNED) {
		if (region->kind == REGION_READ_ONLY || region->device != context->device->ordinal)
			return false;
		is_own |= !region->context;
	}
	/* Contexts on one device reach each other's memory. Reading any other would end ours. */
	return is_own || (!api.cuPointerGetAttribute(&address, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
						     region->start) &&
			  address == region->start);
}

uint64_t memory_last_serial(void)
{
	return last_serial;
}

void memory_give_up(const char *why)
{
	if (!why_given_up)
		why_given_up = why;
}

const char *memory_why_given_up(void)
{
	return why_given_up;
}
