#include "daemon/user/passes/rotation.h"

#include <math.h>

#define WHY_TOO_FEW "more launches of this kernel and shape would supply the remaining passes"
#define WHY_TOO_MANY "passes rotate over only " STRINGIFY(ROTATIONS_MAX) " kernels and shapes"

struct rotation {
	struct merge round;
	/* The latest complete round, if `has_whole`. */
	struct merge whole;
	bool has_whole;
};

static void rotation_destroy(void *data)
{
	struct rotation *rotation = data;

	merge_finish(&rotation->round);
	if (rotation->has_whole)
		merge_finish(&rotation->whole);
	g_free(rotation);
}

GHashTable *rotations_create(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, rotation_destroy);
}

static struct rotation *find_or_add(GHashTable *rotations, struct spill *spill,
				    const struct finished_launch *launch)
{
	void *key = GSIZE_TO_POINTER((size_t)launch->device->id << 32 |
				     launch->measurement.launch->rotation);
	struct rotation *rotation = g_hash_table_lookup(rotations, key);

	if (rotation || g_hash_table_size(rotations) >= ROTATIONS_MAX)
		return rotation;
	rotation = g_new0(struct rotation, 1);
	merge_init(&rotation->round, launch->device, spill);
	g_hash_table_insert(rotations, key, rotation);
	return rotation;
}

static void borrow(struct finished_launch *launch, double *values, struct merge *source,
		   bool is_part_of_source)
{
	bool has_only_this_launch = is_part_of_source && source->launches == 1;
	const double *others = has_only_this_launch ? NULL : merge_values(source);

	for (guint i = 0; others && i < evaluator_counters(launch->device->evaluator)->len; i++) {
		if (!isnan(values[i]) || isnan(others[i]))
			continue;
		values[i] = others[i];
		launch->passes = source->passes;
		launch->source_launches = source->launches + !is_part_of_source;
	}
}

static void begin_round(struct rotation *rotation, bool is_finished)
{
	struct merge ended = rotation->round;

	merge_init(&rotation->round, ended.device, ended.spill);
	if (!is_finished) {
		merge_finish(&ended);
		return;
	}
	if (rotation->has_whole)
		merge_finish(&rotation->whole);
	rotation->whole = ended;
	rotation->has_whole = true;
}

struct round_state rotations_supplement(GHashTable *rotations, struct spill *spill,
					struct finished_launch *launch,
					const struct collected *collected, double *values)
{
	struct rotation *rotation = find_or_add(rotations, spill, launch);

	if (!rotation)
		return (struct round_state){ .why_gaps = WHY_TOO_MANY };

	bool is_fast = collected && collected->is_fast;
	/* Its passes would be stale by the time that slow ones come again. */
	if (is_fast && rotation->has_whole && rotation->round.passes)
		begin_round(rotation, false);

	struct merge *round = &rotation->round;
	struct round_state state = { .has_launch =
					     collected && !is_fast && merge_add(round, collected) };
	bool is_finished = merge_is_complete(round) && !round->why_stuck;

	if (rotation->has_whole && !is_finished)
		borrow(launch, values, &rotation->whole, false);
	else
		borrow(launch, values, round, state.has_launch);
	if (!rotation->has_whole && is_finished) {
		state.completed = rotation;
	} else if (!rotation->has_whole) {
		state.awaited = round->why_stuck ? NULL : rotation;
		state.why_gaps = round->why_stuck ? round->why_stuck : WHY_TOO_FEW;
	}
	if (is_finished || round->why_stuck)
		begin_round(rotation, is_finished);
	return state;
}

void rotation_complete(struct round_state round, struct finished_launch *launch, double *values)
{
	borrow(launch, values, &round.awaited->whole, round.has_launch);
}
