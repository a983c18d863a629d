#include "agent/cuda/snapshot/pageable.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/base/mappings.h"
#include "agent/cuda/program/program.h"

#define THREADS_PER_BLOCK 1024
#define ADDRESS_BITS 57

struct pageable_ranges {
	const struct memory_map *map;
	VECTOR(struct address_range) list;
};

/* Each aligned word that lies between the first and the last range gets a binary search. */
/* clang-format off */
static const char kernel_source[] =
	".version 6.3\n"
	".target sm_70\n"
	".address_size 64\n"
	".visible .entry acu_find_pointers(.param .u64 address)\n"
	"{\n"
	".reg .u32 %r;\n"
	".reg .u64 %job, %ranges, %count, %at, %end, %word, %least, %most, %t;\n"
	".reg .u64 %low, %high, %middle, %bound;\n"
	".reg .pred %p;\n"
	"ld.param.u64 %t, [address];\n"
	"ld.global.u64 %job, [%t];\n"
	"ld.global.u64 %ranges, [%t+8];\n"
	"ld.global.u64 %count, [%t+16];\n"
	"ld.global.u64 %least, [%ranges];\n"
	"mad.lo.u64 %t, %count, 16, %ranges;\n"
	"ld.global.u64 %most, [%t+-8];\n"
	"mov.u32 %r, %ctaid.x;\n"
	"mad.wide.u32 %job, %r, 24, %job;\n"
	"ld.global.u64 %at, [%job];\n"
	"ld.global.u64 %end, [%job+8];\n"
	"add.u64 %end, %end, %at;\n"
	"and.b64 %end, %end, -8;\n"
	"add.u64 %at, %at, 7;\n"
	"and.b64 %at, %at, -8;\n"
	"mov.u32 %r, %tid.x;\n"
	"mad.wide.u32 %at, %r, 8, %at;\n"
	"WORD:\n"
	"setp.ge.u64 %p, %at, %end;\n"
	"@%p ret;\n"
	"ld.global.u64 %word, [%at];\n"
	"add.u64 %at, %at, 8 * " STRINGIFY(THREADS_PER_BLOCK) ";\n"
	"setp.lt.u64 %p, %word, %least;\n"
	"setp.ge.or.u64 %p, %word, %most, %p;\n"
	"@%p bra WORD;\n"
	"mov.u64 %low, 0;\n"
	"mov.u64 %high, %count;\n"
	"SEARCH:\n"
	"setp.ge.u64 %p, %low, %high;\n"
	"@%p bra WORD;\n"
	"add.u64 %middle, %low, %high;\n"
	"shr.u64 %middle, %middle, 1;\n"
	"mad.lo.u64 %t, %middle, 16, %ranges;\n"
	"ld.global.u64 %bound, [%t];\n"
	"setp.lt.u64 %p, %word, %bound;\n"
	"@%p mov.u64 %high, %middle;\n"
	"@%p bra SEARCH;\n"
	"ld.global.u64 %bound, [%t+8];\n"
	"add.u64 %low, %middle, 1;\n"
	"setp.ge.u64 %p, %word, %bound;\n"
	"@%p bra SEARCH;\n"
	"st.global.u64 [%job+16], 1;\n"
	"ret;\n"
	"}\n";
/* clang-format on */

/* Pinned and managed memory is mapped too, but has guards of its own. */
static bool add_unpinned_parts(const struct mapping *mapping, void *data)
{
	struct pageable_ranges *ranges = data;
	const struct region *end = ranges->map->regions.items + ranges->map->regions.count;
	uint64_t start = mapping->start;

	if (!mapping->is_writable || strstr(mapping->path, "/dev/nvidia"))
		return true;
	for (const struct region *region = memory_first_ending_after(ranges->map, start);
	     region < end && region->start < mapping->end; region++) {
		if (region->start > start &&
		    !vector_push(&ranges->list, ((struct address_range){ start, region->start })))
			return false;
		start = region->start + region->size;
	}
	return start >= mapping->end ||
	       vector_push(&ranges->list, ((struct address_range){ start, mapping->end }));
}

static int compare_to_range(const void *key, const void *item)
{
	const struct address_range *range = item;
	uint64_t address = *(const uint64_t *)key;

	return (address >= range->end) - (address < range->start);
}

/* Spares most launches the reading of the process's mappings. */
static bool may_be_pageable(const struct memory_map *map, uint64_t word)
{
	size_t page = getpagesize();

	return word >= page && !(word >> ADDRESS_BITS) && !memory_find(map, word) &&
	       !msync((void *)(word / page * page), page, MS_ASYNC);
}

bool pageable_is_pointed_to(const struct memory_map *map, const void *words, size_t size)
{
	struct pageable_ranges ranges = { .map = map };
	bool is_found = false;
	uint64_t word;

	for (size_t at = 0; !is_found && at + sizeof(word) <= size; at += sizeof(word)) {
		memcpy(&word, (const char *)words + at, sizeof(word));
		if (!ranges.list.count && may_be_pageable(map, word))
			is_found = !mappings_visit(add_unpinned_parts, &ranges);
		is_found = is_found || (ranges.list.count &&
					bsearch(&word, ranges.list.items, ranges.list.count,
						sizeof(*ranges.list.items), compare_to_range));
	}
	free(ranges.list.items);
	return is_found;
}

static bool search(struct context *context, const struct pointer_search *order,
		   const struct pageable_ranges *ranges, struct hash_job *jobs, size_t count)
{
	const CUlaunchConfig shape = {
		count, 1, 1, THREADS_PER_BLOCK, 1, 1, .hStream = context->stream
	};

	if (!context->search_kernel)
		context->search_kernel = context_load_kernel(kernel_source, "acu_find_pointers");
	return context->search_kernel &&
	       !api.cuMemcpyHtoDAsync(order->ranges, ranges->list.items,
				      ranges->list.count * sizeof(*ranges->list.items),
				      context->stream) &&
	       !api.cuMemcpyHtoDAsync(context->job, order, sizeof(*order), context->stream) &&
	       hash_launch(context->search_kernel, &shape, context->job, order->jobs, jobs);
}

bool pageable_is_pointed_to_from(struct context *context, CUdeviceptr table, struct hash_job *jobs,
				 size_t count)
{
	struct pageable_ranges ranges = { .map = &context->program->memory };
	struct pointer_search order = { .jobs = table };

	if (!count)
		return false;

	bool is_clear =
		mappings_visit(add_unpinned_parts, &ranges) &&
		(order.range_count = ranges.list.count) &&
		!api.cuMemAlloc(&order.ranges, ranges.list.count * sizeof(*ranges.list.items)) &&
		search(context, &order, &ranges, jobs, count);
	for (size_t i = 0; is_clear && i < count; i++)
		is_clear = !jobs[i].result;
	if (order.ranges)
		api.cuMemFree(order.ranges);
	free(ranges.list.items);
	return !is_clear;
}
