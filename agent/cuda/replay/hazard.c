#include "agent/cuda/replay/hazard.h"

#include "agent/cuda/program/program.h"
#include "agent/cuda/snapshot/pageable.h"

static enum reason hazard_of_region(const struct context *context, const struct region *region)
{
	if (region->kind == REGION_READ_ONLY)
		return NO_REASON;
	if (region->kind == REGION_SHARED || region->is_exported)
		return REASON_REACHES_SHARED;
	return memory_is_visible(region, context) ? NO_REASON : REASON_REACHES_FOREIGN;
}

/*
 * Only for parameters that are one word. The padding of larger ones is often stack litter, which is
 * full of the driver's own addresses.
 */
static enum reason hazard_of_unmapped(const struct context *context, CUdeviceptr address)
{
	CUdeviceptr start;
	size_t size;

	if (!address || memory_find(&context->program->memory, address) ||
	    memory_find(&context->program->memory, address - 1))
		return NO_REASON;
	if (!api.cuMemGetAddressRange(&start, &size, address))
		return REASON_REACHES_UNKNOWN;
	return NO_REASON;
}

static enum reason hazard_of_launch(const struct context *context, const struct step *step)
{
	const struct kernel *kernel = step->kernel;
	enum reason hazard = kernel->hazard;

	for (size_t i = 0; !hazard && i < step_word_count(step); i++) {
		const struct region *region =
			memory_find(&context->program->memory, step_word(step, i));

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

static enum reason hazard_of_extent(const struct context *context, CUdeviceptr start, size_t size)
{
	enum reason hazard = start + size < start ? REASON_COPIES_PAGEABLE : NO_REASON;

	for (CUdeviceptr address = start; !hazard && address < start + size;) {
		const struct region *region = memory_find(&context->program->memory, address);

		if (!region)
			return REASON_COPIES_PAGEABLE;
		hazard = hazard_of_region(context, region);
		address = region->start + region->size;
	}
	return hazard;
}

static enum reason hazard_of_part(const struct context *context, const struct step *part)
{
	if (context->device->reaches_pageable_memory && part->arguments &&
	    pageable_is_pointed_to(&context->program->memory, part->arguments,
				   part->kernel ? part->kernel->parameter_bytes : part->bytes))
		return REASON_REACHES_PAGEABLE;
	if (part->kernel)
		return hazard_of_launch(context, part);

	enum reason hazard =
		part->to ? hazard_of_extent(context, part->to, part->bytes) : NO_REASON;
	return hazard || !part->from ? hazard : hazard_of_extent(context, part->from, part->bytes);
}

enum reason hazard_of_step(const struct context *context, const struct step *step)
{
	enum reason hazard = NO_REASON;

	for (const struct step *part = step_first_part(step);
	     !hazard && part < step_parts_end(step); part++)
		hazard = hazard_of_part(context, part);
	return hazard ? hazard : context->program->memory.why_no_replay;
}

static bool reaches(const struct context *context, const struct step *step, enum region_kind kind)
{
	for (const struct step *part = step_first_part(step); part < step_parts_end(step); part++) {
		for (size_t i = 0; i < step_word_count(part); i++) {
			const struct region *region =
				memory_find(&context->program->memory, step_word(part, i));

			if (region && region->kind == kind)
				return true;
		}
	}
	return false;
}

bool hazard_reaches_managed(const struct context *context, const struct step *step)
{
	return reaches(context, step, REGION_MANAGED);
}

bool hazard_reaches_host(const struct context *context, const struct step *step)
{
	return reaches(context, step, REGION_PINNED) || hazard_reaches_managed(context, step);
}

bool hazard_may_hold_stream(struct program *program, const struct step *step)
{
	return step_is_one_block(step) && step->kernel->function &&
	       kernel_waiting(program, step->kernel, false) == WAITING_POSSIBLE;
}

bool hazard_waits_for_host(const struct context *context, const struct step *step)
{
	return hazard_may_hold_stream(context->program, step) &&
	       reaches(context, step, REGION_PINNED) && !hazard_reaches_managed(context, step);
}

bool hazard_spares_transfer(const struct context *context, const struct step *step)
{
	return !hazard_of_part(context, step) && !hazard_reaches_host(context, step);
}

enum reason hazard_of_measuring(const struct step *step)
{
	for (const struct step *part = step_first_part(step); part < step_parts_end(step); part++)
		if (part->kernel && part->kernel->is_collective)
			return REASON_COLLECTIVE;
	return step->why_only_timed;
}
