#include "agent/cuda/replay/rotation.h"

#include <search.h>

#include "proto/support/hash.h"

#define ROTATIONS_MAX 8192
/* Finding the launch that touches host memory takes one window, and finding that memory another. */
#define FAILURES_MAX 3
/* Keeps the passes that a launch borrows from being much older than it is. */
#define REPEATS_MAX 16

static int compare_keys(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static uint64_t key_of(const struct context *context, const struct step *step)
{
	uint64_t key = HASH_START + context->device->plan->device;

	for (const struct step *part = step_first_part(step); part < step_parts_end(step); part++) {
		const CUlaunchConfig *shape = &part->config;
		const uint64_t facts[] = { step->kind,
					   part->kernel ? part->kernel->function->id : 0,
					   part->kernel ? part->kernel->variant : 0,
					   part->bytes,
					   shape->gridDimX,
					   shape->gridDimY,
					   shape->gridDimZ,
					   shape->blockDimX,
					   shape->blockDimY,
					   shape->blockDimZ,
					   shape->sharedMemBytes };

		for (size_t i = 0; i < COUNT_OF(facts); i++)
			key = hash_number(key, facts[i]);
	}
	return key;
}

struct rotation *rotations_find(struct rotations *rotations, const struct context *context,
				const struct step *step)
{
	unsigned passes = context->device->plan->passes;
	uint64_t key = key_of(context, step);
	struct rotation **found = tfind(&key, &rotations->known, compare_keys);

	if (found)
		return *found;

	struct rotation *rotation = rotations->count < ROTATIONS_MAX
					    ? calloc(1, sizeof(*rotation) + passes * sizeof(bool))
					    : NULL;
	if (!rotation)
		return NULL;
	rotation->key = key;
	rotation->id = ++rotations->count;
	rotation->missing = rotation->pass_count = passes;
	if (tsearch(rotation, &rotations->known, compare_keys))
		return rotation;
	free(rotation);
	return NULL;
}

void rotations_finish(struct rotations *rotations)
{
	tdestroy(rotations->known, free);
}

/* The first pass goes first, since it has the duration and there may be no second launch. */
static bool lacks_first_pass(const struct rotation *rotation)
{
	return !rotation || !rotation->has_pass[0];
}

unsigned rotation_choose_pass(const struct rotation *rotation, unsigned next)
{
	if (lacks_first_pass(rotation))
		return 0;
	while (rotation->missing && rotation->has_pass[next])
		next = (next + 1) % rotation->pass_count;
	return next;
}

bool rotation_suits(const struct rotation *rotation, uint64_t window, unsigned pass)
{
	if (lacks_first_pass(rotation))
		return !pass;
	if (rotation->missing)
		return !rotation->has_pass[pass];
	return rotation->window != window || rotation->repeats < REPEATS_MAX;
}

void rotation_add_pass(struct rotation *rotation, uint64_t window, unsigned pass)
{
	if (!rotation)
		return;
	rotation->repeats = rotation->window == window ? rotation->repeats + 1 : 1;
	rotation->window = window;
	rotation->missing -= !rotation->has_pass[pass];
	rotation->has_pass[pass] = true;
}

void rotation_note_outcome(struct rotation *rotation, uint64_t window, enum reason why)
{
	if (!why) {
		rotation->failures = 0;
		return;
	}
	rotation->failures += rotation->failed_window != window;
	rotation->failed_window = window;
	if (rotation->failures >= FAILURES_MAX)
		rotation->hazard = why;
}
