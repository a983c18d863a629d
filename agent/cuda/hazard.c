#include "agent/cuda/hazard.h"

#include <sys/mman.h>
#include <unistd.h>

#include "agent/cuda/memory.h"

static const char *hazard_of_region(const struct context *context, const struct region *region)
{
	switch (region->kind) {
	case REGION_SHARED:
		return "not replayed, as it reaches memory shared with another process";
	case REGION_PINNED:
		return "not replayed, as it reaches pinned host memory";
	case REGION_MANAGED:
		return "not replayed, as it reaches managed memory";
	case REGION_READ_ONLY:
		return NULL;
	default:
		return memory_belongs_to(region, context->handle, context->device->ordinal)
			       ? NULL
			       : "not replayed, as it reaches memory of another context";
	}
}

static bool is_host_address(CUdeviceptr address)
{
	size_t page = getpagesize();

	return !msync((void *)(address / page * page), page, MS_ASYNC);
}

/*
 * Only for parameters that are one word. The padding of larger ones is often stack litter, which is
 * full of the driver's own addresses.
 */
static const char *hazard_of_unmapped(const struct context *context, CUdeviceptr address)
{
	CUdeviceptr start;
	size_t size;

	if (!address || memory_find(address) || memory_find(address - 1))
		return NULL;
	if (!api.cuMemGetAddressRange(&start, &size, address))
		return "not replayed, as it reaches memory of unknown origin";
	if (context->device->reaches_pageable_memory && is_host_address(address))
		return "not replayed, as it reaches ordinary host memory";
	return NULL;
}

const char *hazard_of_launch(const struct context *context, const struct step *step)
{
	const struct kernel *kernel = step->kernel;
	const char *hazard = kernel->hazard ? kernel->hazard : memory_why_given_up();

	for (size_t i = 0; !hazard && i < step_word_count(step); i++) {
		const struct region *region = memory_find(step_word(step, i));

		if (region)
			hazard = hazard_of_region(context, region);
	}
	for (size_t i = 0; !hazard && i < kernel->parameters.count; i++) {
		const struct parameter *parameter = &kernel->parameters.items[i];

		if (parameter->size == sizeof(CUdeviceptr) &&
		    parameter->offset % sizeof(CUdeviceptr) == 0)
			hazard = hazard_of_unmapped(
				context, step_word(step, parameter->offset / sizeof(CUdeviceptr)));
	}
	return hazard;
}

static bool is_restorable(const struct context *context, CUdeviceptr start, size_t size)
{
	if (start + size < start)
		return false;
	for (CUdeviceptr address = start; address < start + size;) {
		const struct region *region = memory_find(address);

		if (!region || region->kind != REGION_PRIVATE || hazard_of_region(context, region))
			return false;
		address = region->start + region->size;
	}
	return true;
}

bool hazard_spares_transfer(const struct context *context, const struct step *step)
{
	return is_restorable(context, step->to, step->bytes) &&
	       (step->kind != CALL_COPY || is_restorable(context, step->from, step->bytes));
}
