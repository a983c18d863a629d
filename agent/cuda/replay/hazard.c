#include "agent/cuda/replay/hazard.h"

#include "agent/cuda/program/memory.h"
#include "agent/cuda/snapshot/pageable.h"

static const char *hazard_of_region(const struct context *context, const struct region *region)
{
	if (region->kind == REGION_READ_ONLY)
		return NULL;
	if (region->kind == REGION_SHARED || region->is_exported)
		return "not replayed, as it reaches memory shared with another process";
	return memory_is_visible(region, context)
		       ? NULL
		       : "not replayed, as it reaches memory of another context or device";
}

/*
 * Only for parameters that are one word. The padding of larger ones is often stack litter, which is
 * full of the driver's own addresses.
 */
static const char *hazard_of_unmapped(CUdeviceptr address)
{
	CUdeviceptr start;
	size_t size;

	if (!address || memory_find(address) || memory_find(address - 1))
		return NULL;
	if (!api.cuMemGetAddressRange(&start, &size, address))
		return "not replayed, as it reaches memory of unknown origin";
	return NULL;
}

static const char *hazard_of_launch(const struct context *context, const struct step *step)
{
	const struct kernel *kernel = step->kernel;
	const char *hazard = kernel->hazard;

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
				step_word(step, parameter->offset / sizeof(CUdeviceptr)));
	}
	return hazard;
}

static const char *hazard_of_extent(const struct context *context, CUdeviceptr start, size_t size)
{
	static const char unknown[] = "not replayed, as it copies to or from ordinary host memory";
	const char *hazard = start + size < start ? unknown : NULL;

	for (CUdeviceptr address = start; !hazard && address < start + size;) {
		const struct region *region = memory_find(address);

		if (!region)
			return unknown;
		hazard = hazard_of_region(context, region);
		address = region->start + region->size;
	}
	return hazard;
}

static const char *hazard_of_part(const struct context *context, const struct step *part)
{
	if (context->device->reaches_pageable_memory && part->arguments &&
	    pageable_is_pointed_to(part->arguments,
				   part->kernel ? part->kernel->parameter_bytes : part->bytes))
		return "not replayed, as it may reach ordinary host memory";
	if (part->kernel)
		return hazard_of_launch(context, part);

	const char *hazard = part->to ? hazard_of_extent(context, part->to, part->bytes) : NULL;
	return hazard || !part->from ? hazard : hazard_of_extent(context, part->from, part->bytes);
}

const char *hazard_of_step(const struct context *context, const struct step *step)
{
	const char *hazard = NULL;

	for (const struct step *part = step_first_part(step);
	     !hazard && part < step_parts_end(step); part++)
		hazard = hazard_of_part(context, part);
	return hazard ? hazard : memory_why_given_up();
}

bool hazard_reaches_host(const struct step *step)
{
	for (const struct step *part = step_first_part(step); part < step_parts_end(step); part++) {
		for (size_t i = 0; i < step_word_count(part); i++) {
			const struct region *region = memory_find(step_word(part, i));

			if (region && memory_is_the_hosts(region))
				return true;
		}
	}
	return false;
}

bool hazard_spares_transfer(const struct context *context, const struct step *step)
{
	return !hazard_of_part(context, step) && !hazard_reaches_host(step);
}

const char *hazard_of_measuring(const struct step *step)
{
	for (const struct step *part = step_first_part(step); part < step_parts_end(step); part++)
		if (part->kernel && part->kernel->is_collective)
			return HAZARD_COLLECTIVE;
	return step->why_only_timed;
}
