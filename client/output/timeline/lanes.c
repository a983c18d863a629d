#include "client/output/timeline/lanes.h"

#include <inttypes.h>

#define HASH_FACTOR 8191

struct open_slice {
	uint64_t anchor_ns;
	uint64_t end_ns;
};

struct lane {
	uint32_t number;
	struct place place;
	/* Of struct open_slice, the outermost first. */
	GArray *stack;
};

struct track {
	struct track_key key;
	/* Its lanes share it, and viewers then go by their names. */
	uint64_t order;
	GPtrArray *lanes;
};

struct lanes {
	struct event_writer *writer;
	GHashTable *tracks;
	GPtrArray *all;
};

static guint track_hash(const void *data)
{
	const struct track_key *key = data;

	uint64_t hash = (uint64_t)key->pid * LAYER_COUNT + key->layer;

	hash = (hash * HASH_FACTOR + key->context) * HASH_FACTOR + key->number;
	return hash ^ hash >> 32;
}

static gboolean track_equal(const void *a, const void *b)
{
	return !memcmp(a, b, sizeof(struct track_key));
}

static void track_destroy(void *data)
{
	g_ptr_array_unref(((struct track *)data)->lanes);
	g_free(data);
}

static void lane_destroy(void *data)
{
	g_array_unref(((struct lane *)data)->stack);
	g_free(data);
}

struct lanes *lanes_create(struct event_writer *writer)
{
	struct lanes *lanes = g_new(struct lanes, 1);

	*lanes =
		(struct lanes){ writer,
				g_hash_table_new_full(track_hash, track_equal, track_destroy, NULL),
				g_ptr_array_new_with_free_func(lane_destroy) };
	return lanes;
}

void lanes_destroy(struct lanes *lanes)
{
	g_hash_table_unref(lanes->tracks);
	g_ptr_array_unref(lanes->all);
	g_free(lanes);
}

/* None ends in a number, as Perfetto appends its own. */
char *track_name(const struct track_key *key)
{
	switch (key->layer) {
	case LAYER_GAPS:
		return g_strdup("Gaps");
	case LAYER_STARTED_RANGES:
		return g_strdup("Started ranges");
	case LAYER_PUSHED_RANGES:
		return g_strdup_printf("Thread %" PRIu64 " ranges", key->number);
	case LAYER_OPERATORS:
		return g_strdup_printf("Thread %" PRIu64 " operators", key->number);
	case LAYER_CALLS:
		return g_strdup_printf("Thread %" PRIu64 " calls", key->number);
	case LAYER_CONTEXTS:
		return g_strdup("Contexts");
	case LAYER_MIGRATIONS:
		return g_strdup("Migrations");
	default:
		return g_strdup_printf("Context %" PRIu64 ", stream %" PRIu64 " %s", key->context,
				       key->number,
				       key->layer == LAYER_STREAM ? "work" : "communication");
	}
}

static struct lane *add_lane(struct lanes *lanes, struct track *track)
{
	struct lane *lane = g_new(struct lane, 1);
	g_autofree char *name = track_name(&track->key);
	g_autofree char *numbered = g_strdup_printf("%s (%03u)", name, track->lanes->len + 1);

	lane->number = lanes->all->len + 1;
	lane->place = event_add_thread(lanes->writer, track->key.pid,
				       track->lanes->len ? numbered : name, track->order);
	lane->stack = g_array_new(false, false, sizeof(struct open_slice));
	g_ptr_array_add(lanes->all, lane);
	g_ptr_array_add(track->lanes, lane);
	return lane;
}

/* Forgets those that have ended. NULL if that is all. */
static const struct open_slice *top_of(struct lane *lane, uint64_t now_ns)
{
	for (GArray *stack = lane->stack; stack->len; g_array_set_size(stack, stack->len - 1)) {
		const struct open_slice *top =
			&g_array_index(stack, struct open_slice, stack->len - 1);

		if (top->end_ns > now_ns)
			return top;
	}
	return NULL;
}

/* A kernel that runs during another is no part of it, nor is a started range. */
static struct lane *find_room(const struct track *track, uint64_t start_ns, uint64_t end_ns)
{
	bool nests = track->key.layer >= LAYER_PUSHED_RANGES && track->key.layer <= LAYER_CALLS;

	for (guint i = 0; i < track->lanes->len; i++) {
		struct lane *lane = track->lanes->pdata[i];
		const struct open_slice *top = top_of(lane, start_ns);

		if (!top || (nests && end_ns <= top->end_ns && lane->stack->len < LANE_DEPTH_MAX))
			return lane;
	}
	return NULL;
}

struct laid_slice lanes_lay(struct lanes *lanes, const struct track_key *key, uint64_t start_ns,
			    uint64_t duration_ns)
{
	const struct open_slice slice = { start_ns + (duration_ns > 1), start_ns + duration_ns };
	struct track *track = g_hash_table_lookup(lanes->tracks, key);
	struct lane *lane = track ? find_room(track, start_ns, slice.end_ns) : NULL;

	if (!lane &&
	    (lanes->all->len == LANES_MAX || (track && track->lanes->len == LANES_PER_TRACK_MAX)))
		return (struct laid_slice){ 0 };
	if (!track) {
		track = g_new(struct track, 1);
		*track = (struct track){ *key, LAYER_ORDER(key->layer) + lanes->all->len,
					 g_ptr_array_new() };
		g_hash_table_add(lanes->tracks, track);
	}
	if (!lane)
		lane = add_lane(lanes, track);
	g_array_append_val(lane->stack, slice);
	return (struct laid_slice){ lane->number, slice.anchor_ns };
}

struct laid_slice lanes_innermost(struct lanes *lanes, const struct track_key *key, uint64_t now_ns)
{
	const struct track *track = g_hash_table_lookup(lanes->tracks, key);
	struct laid_slice innermost = { 0 };

	for (guint i = 0; track && i < track->lanes->len; i++) {
		struct lane *lane = track->lanes->pdata[i];
		const struct open_slice *top = top_of(lane, now_ns);

		if (top && top->anchor_ns >= innermost.anchor_ns)
			innermost = (struct laid_slice){ lane->number, top->anchor_ns };
	}
	return innermost;
}

struct place lanes_place(const struct lanes *lanes, uint32_t lane)
{
	return ((struct lane *)lanes->all->pdata[lane - 1])->place;
}
