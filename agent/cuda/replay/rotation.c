#include "agent/cuda/replay/rotation.h"

#include <search.h>
#include <string.h>

#include "proto/support/hash.h"

#define ROTATIONS_MAX 8192
/* Finding the launch that touches host memory takes one window, and finding that memory another. */
#define FAILURES_MAX 3
/* Keeps the passes that a launch borrows from being much older than it is. */
#define REPEATS_MAX 16
/* Changing to the fast counters and back costs about as much as this many slow launches. */
#define NEEDLESS_MAX 256
/* Slow passes are taken again, to follow work that changes, once that costs little beside. */
#define FAST_PER_LENT_PASS 16
#define FAST_MIN 4096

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

static void enter_era(const struct rotations *rotations, struct rotation *rotation)
{
	rotation->era = rotations->era;
	rotation->has_been_fast = false;
	if (rotation->missing)
		return;
	rotation->missing = rotation->pass_count;
	memset(rotation->has_pass, 0, rotation->pass_count * sizeof(bool));
}

struct rotation *rotations_find(struct rotations *rotations, const struct context *context,
				const struct step *step)
{
	unsigned passes = context->device->plan->passes;
	uint64_t key = key_of(context, step);
	struct rotation **found = tfind(&key, &rotations->known, compare_keys);

	if (found) {
		if ((*found)->era != rotations->era)
			enter_era(rotations, *found);
		return *found;
	}

	struct rotation *rotation = rotations->count < ROTATIONS_MAX
					    ? calloc(1, sizeof(*rotation) + passes * sizeof(bool))
					    : NULL;
	if (!rotation)
		return NULL;
	rotation->key = key;
	rotation->id = ++rotations->count;
	rotation->pass_count = passes;
	enter_era(rotations, rotation);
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

bool rotations_are_settled(const struct rotations *rotations, const struct rotation *rotation)
{
	return rotations->needless_count >= NEEDLESS_MAX && rotation && !rotation->missing;
}

void rotations_add_fast_pass(struct rotations *rotations, struct rotation *rotation)
{
	rotations->lent_passes += rotation->has_been_fast ? 0 : rotation->pass_count;
	rotation->has_been_fast = true;
	if (++rotations->fast_count < FAST_MIN ||
	    rotations->fast_count < FAST_PER_LENT_PASS * rotations->lent_passes)
		return;
	rotations->fast_count = rotations->lent_passes = 0;
	rotations->era++;
}

void rotations_add_pass(struct rotations *rotations, struct rotation *rotation, uint64_t window,
			unsigned pass)
{
	rotations->needless_count =
		rotation && !rotation->missing ? rotations->needless_count + 1 : 0;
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
