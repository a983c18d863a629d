#include "client/analysis/trace/duration_totals.h"

#include <math.h>
#include <string.h>

#include "client/analysis/trace/scratch.h"
#include "client/analysis/trace/sorter.h"
#include "proto/support/hash.h"

#define ENTRY_OVERHEAD_BYTES 48
#define RUN_LENGTH (SORTER_RUN_LENGTH / 2)

enum tag {
	TAG_OFFSET,
	TAG_SIZE
};

struct duration_totals {
	size_t limit_bytes;
	size_t held_bytes;
	/* A set of struct total. */
	GHashTable *held;
	struct scratch file;
	/* Both sort places in the file: by the key's hash, and then for duration_totals_next(). */
	struct sorter *by_key;
	struct sorter *by_rank;
	struct total *current;
};

static uint64_t add_up(uint64_t a, uint64_t b)
{
	return a + MIN(b, UINT64_MAX - a);
}

double durations_mean(const struct durations *durations)
{
	return (double)durations->total_ns / (double)durations->count;
}

double durations_deviation(const struct durations *durations)
{
	return durations->count > 1 ? sqrt(durations->scatter / (double)(durations->count - 1))
				    : NAN;
}

/* A sum of squares would lose a small deviation of long durations. */
static void durations_merge(struct durations *into, const struct durations *from)
{
	if (!into->count) {
		*into = *from;
		return;
	}

	double distance = durations_mean(into) - durations_mean(from);
	double weight =
		(double)into->count * (double)from->count / (double)(into->count + from->count);
	into->scatter += from->scatter + distance * distance * weight;
	into->count += from->count;
	into->total_ns = add_up(into->total_ns, from->total_ns);
	into->minimum_ns = MIN(into->minimum_ns, from->minimum_ns);
	into->maximum_ns = MAX(into->maximum_ns, from->maximum_ns);
	into->byte_count = add_up(into->byte_count, from->byte_count);
	into->sized_count += from->sized_count;
}

void durations_add(struct durations *durations, uint64_t duration_ns, uint64_t byte_count)
{
	durations_merge(durations, &(struct durations){ 1, duration_ns, duration_ns, duration_ns, 0,
							byte_count, byte_count != 0 });
}

static uint64_t hash_key(const struct total *total)
{
	uint64_t hash = hash_number(HASH_START, total->group);

	for (size_t i = 0; i < total->key_bytes; i++)
		hash = hash_byte(hash, total->key[i]);
	return hash;
}

static guint hash_for_table(const void *total)
{
	return hash_key(total);
}

static gboolean have_same_key(const void *first, const void *second)
{
	const struct total *a = first, *b = second;

	return a->group == b->group && a->key_bytes == b->key_bytes &&
	       !memcmp(a->key, b->key, a->key_bytes);
}

struct duration_totals *duration_totals_create(size_t held_bytes)
{
	struct duration_totals *totals = g_new(struct duration_totals, 1);

	*totals = (struct duration_totals){
		.limit_bytes = held_bytes,
		.held = g_hash_table_new_full(hash_for_table, have_same_key, g_free, NULL),
		.by_key = sorter_create(RUN_LENGTH),
		.by_rank = sorter_create(RUN_LENGTH),
	};
	scratch_init(&totals->file);
	return totals;
}

void duration_totals_destroy(struct duration_totals *totals)
{
	g_hash_table_unref(totals->held);
	scratch_finish(&totals->file);
	sorter_destroy(totals->by_key);
	sorter_destroy(totals->by_rank);
	g_free(totals->current);
	g_free(totals);
}

static void store(struct duration_totals *totals, const struct total *total, struct sorter *sorter,
		  struct tagged_interval place)
{
	place.tags[TAG_OFFSET] = totals->file.size;
	place.tags[TAG_SIZE] = sizeof(*total) + total->key_bytes;
	scratch_append(&totals->file, total, place.tags[TAG_SIZE]);
	sorter_add(sorter, &place);
}

/* For g_free(). */
static struct total *load_next(struct duration_totals *totals, struct sorter *sorter,
			       uint64_t *sorted_by)
{
	struct tagged_interval place;

	if (!sorter_next(sorter, &place))
		return NULL;

	g_autofree struct total *total = g_malloc(place.tags[TAG_SIZE]);
	*sorted_by = place.start_ns;
	return scratch_read(&totals->file, place.tags[TAG_OFFSET], total, place.tags[TAG_SIZE])
		       ? g_steal_pointer(&total)
		       : NULL;
}

static void spill(struct duration_totals *totals)
{
	GHashTableIter iterator;
	void *total;

	g_hash_table_iter_init(&iterator, totals->held);
	while (g_hash_table_iter_next(&iterator, &total, NULL))
		store(totals, total, totals->by_key,
		      (struct tagged_interval){ .start_ns = hash_key(total) });
	g_hash_table_remove_all(totals->held);
	totals->held_bytes = 0;
}

/* Takes `total` over. */
static void hold(struct duration_totals *totals, struct total *total)
{
	struct total *known = g_hash_table_lookup(totals->held, total);

	if (known) {
		durations_merge(&known->durations, &total->durations);
		g_free(total);
	} else {
		totals->held_bytes += sizeof(*total) + total->key_bytes + ENTRY_OVERHEAD_BYTES;
		g_hash_table_add(totals->held, total);
	}
}

void duration_totals_add(struct duration_totals *totals, uint32_t group, const void *key,
			 size_t key_bytes, const struct durations *durations)
{
	struct total *total = g_malloc(sizeof(*total) + key_bytes);

	*total = (struct total){ *durations, group, key_bytes };
	memcpy(total->key, key, key_bytes);
	hold(totals, total);
	if (totals->held_bytes > totals->limit_bytes)
		spill(totals);
}

static void rank_held(struct duration_totals *totals, void (*visit)(const struct total *, void *),
		      void *owner)
{
	GHashTableIter iterator;
	void *held;

	g_hash_table_iter_init(&iterator, totals->held);
	while (g_hash_table_iter_next(&iterator, &held, NULL)) {
		const struct total *total = held;

		if (visit)
			visit(total, owner);
		store(totals, total, totals->by_rank,
		      (struct tagged_interval){ total->group, total->durations.total_ns, { 0 } });
	}
	g_hash_table_remove_all(totals->held);
}

void duration_totals_conclude(struct duration_totals *totals,
			      void (*visit)(const struct total *, void *), void *owner)
{
	uint64_t hash, last_hash = 0;

	spill(totals);
	for (struct total *part; (part = load_next(totals, totals->by_key, &hash));) {
		if (hash != last_hash)
			rank_held(totals, visit, owner);
		last_hash = hash;
		hold(totals, part);
	}
	rank_held(totals, visit, owner);
}

const struct total *duration_totals_next(struct duration_totals *totals)
{
	uint64_t group;

	g_free(totals->current);
	totals->current = load_next(totals, totals->by_rank, &group);
	return totals->current;
}

bool duration_totals_check(const struct duration_totals *totals, GError **error)
{
	return scratch_check(&totals->file, error) && sorter_check(totals->by_key, error) &&
	       sorter_check(totals->by_rank, error);
}
