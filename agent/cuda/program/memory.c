#include "agent/cuda/program/memory.h"

#include <string.h>

static size_t first_ending_after(const struct memory_map *map, CUdeviceptr address)
{
	size_t low = 0;
	size_t high = map->regions.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (map->regions.items[middle].start + map->regions.items[middle].size > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

void memory_remove(struct memory_map *map, CUdeviceptr start, size_t size)
{
	size_t first = first_ending_after(map, start);
	size_t end = first;

	while (end < map->regions.count && map->regions.items[end].start < start + size)
		end++;
	if (end == first)
		return;
	memmove(map->regions.items + first, map->regions.items + end,
		(map->regions.count - end) * sizeof(*map->regions.items));
	map->regions.count -= end - first;
}

void memory_add(struct memory_map *map, struct region region)
{
	if (!region.start || !region.size)
		return;
	memory_remove(map, region.start, region.size);
	if (!vector_reserve(&map->regions)) {
		memory_forbid_replay(map, REASON_NO_MEMORY_TO_REPLAY);
		return;
	}

	size_t index = first_ending_after(map, region.start);
	memmove(map->regions.items + index + 1, map->regions.items + index,
		(map->regions.count++ - index) * sizeof(region));
	region.serial = ++map->last_serial;
	map->regions.items[index] = region;
}

void memory_add_allocation(struct memory_map *map, CUdeviceptr start, size_t size,
			   CUcontext context, bool is_global)
{
	struct region region = {
		.start = start, .size = size, .context = context, .is_global = is_global
	};
	const struct region *known = memory_find(map, start);
	unsigned type = 0;
	unsigned is_managed = 0;

	if (!start || !size ||
	    (is_global && known && known->is_global && known->start == start &&
	     known->size == size))
		return;
	if (api.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, start) ||
	    api.cuPointerGetAttribute(&is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, start) ||
	    api.cuPointerGetAttribute(&region.device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, start)) {
		memory_forbid_replay(map, REASON_UNDESCRIBED_MEMORY);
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
	memory_add(map, region);
}

static void keep_only(struct memory_map *map,
		      bool (*is_kept)(const struct region *region, CUcontext context),
		      CUcontext context)
{
	size_t kept = 0;

	for (size_t i = 0; i < map->regions.count; i++)
		if (is_kept(&map->regions.items[i], context))
			map->regions.items[kept++] = map->regions.items[i];
	map->regions.count = kept;
}

static bool outlives(const struct region *region, CUcontext context)
{
	return region->context != context;
}

void memory_remove_context(struct memory_map *map, CUcontext context)
{
	keep_only(map, outlives, context);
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

void memory_drop_stale_globals(struct memory_map *map)
{
	if (map->may_have_stale_globals)
		keep_only(map, is_still_there, NULL);
	map->may_have_stale_globals = false;
}

struct region *memory_find(const struct memory_map *map, CUdeviceptr address)
{
	size_t index = first_ending_after(map, address);

	return index < map->regions.count && map->regions.items[index].start <= address
		       ? &map->regions.items[index]
		       : NULL;
}

const struct region *memory_first_ending_after(const struct memory_map *map, CUdeviceptr address)
{
	return map->regions.items + first_ending_after(map, address);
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

void memory_forbid_replay(struct memory_map *map, enum reason why)
{
	if (!map->why_no_replay)
		map->why_no_replay = why;
}
