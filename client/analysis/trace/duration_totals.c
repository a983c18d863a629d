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

struct ledger {
	size_t limit_bytes;
	size_t held_bytes;
	/* A set of struct total. */
	GHashTable *held;
	struct scratch file;
	/* Both sort places in the file: by the key's hash, and then for ledger_next(). */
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

struct ledger *ledger_create(size_t held_bytes)
{
	struct ledger *ledger = g_new(struct ledger, 1);

	*ledger = (struct ledger){
		.limit_bytes = held_bytes,
		.held = g_hash_table_new_full(hash_for_table, have_same_key, g_free, NULL),
		.by_key = sorter_create(RUN_LENGTH),
		.by_rank = sorter_create(RUN_LENGTH),
	};
	scratch_init(&ledger->file);
	return ledger;
}

void ledger_destroy(struct ledger *ledger)
{
	g_hash_table_unref(ledger->held);
	scratch_finish(&ledger->file);
	sorter_destroy(ledger->by_key);
	sorter_destroy(ledger->by_rank);
	g_free(ledger->current);
	g_free(ledger);
}

static void store(struct ledger *ledger, const struct total *total, struct sorter *sorter,
		  struct tagged_interval place)
{
	place.tags[TAG_OFFSET] = ledger->file.size;
	place.tags[TAG_SIZE] = sizeof(*total) + total->key_bytes;
	scratch_append(&ledger->file, total, place.tags[TAG_SIZE]);
	sorter_add(sorter, &place);
}

/* For g_free(). */
static struct total *load_next(struct ledger *ledger, struct sorter *sorter, uint64_t *sorted_by)
{
	struct tagged_interval place;

	if (!sorter_next(sorter, &place))
		return NULL;

	g_autofree struct total *total = g_malloc(place.tags[TAG_SIZE]);
	*sorted_by = place.start_ns;
	return scratch_read(&ledger->file, place.tags[TAG_OFFSET], total, place.tags[TAG_SIZE])
		       ? g_steal_pointer(&total)
		       : NULL;
}

static void spill(struct ledger *ledger)
{
	GHashTableIter iterator;
	void *total;

	g_hash_table_iter_init(&iterator, ledger->held);
	while (g_hash_table_iter_next(&iterator, &total, NULL))
		store(ledger, total, ledger->by_key,
		      (struct tagged_interval){ .start_ns = hash_key(total) });
	g_hash_table_remove_all(ledger->held);
	ledger->held_bytes = 0;
}

/* Takes `total` over. */
static void hold(struct ledger *ledger, struct total *total)
{
	struct total *known = g_hash_table_lookup(ledger->held, total);

	if (known) {
		durations_merge(&known->durations, &total->durations);
		g_free(total);
	} else {
		ledger->held_bytes += sizeof(*total) + total->key_bytes + ENTRY_OVERHEAD_BYTES;
		g_hash_table_add(ledger->held, total);
	}
}

void ledger_add(struct ledger *ledger, uint32_t group, const void *key, size_t key_bytes,
		const struct durations *durations)
{
	struct total *total = g_malloc(sizeof(*total) + key_bytes);

	*total = (struct total){ *durations, group, key_bytes };
	memcpy(total->key, key, key_bytes);
	hold(ledger, total);
	if (ledger->held_bytes > ledger->limit_bytes)
		spill(ledger);
}

static void rank_held(struct ledger *ledger, void (*visit)(const struct total *, void *),
		      void *owner)
{
	GHashTableIter iterator;
	void *held;

	g_hash_table_iter_init(&iterator, ledger->held);
	while (g_hash_table_iter_next(&iterator, &held, NULL)) {
		const struct total *total = held;

		if (visit)
			visit(total, owner);
		store(ledger, total, ledger->by_rank,
		      (struct tagged_interval){ total->group, total->durations.total_ns, { 0 } });
	}
	g_hash_table_remove_all(ledger->held);
}

void ledger_conclude(struct ledger *ledger, void (*visit)(const struct total *, void *),
		     void *owner)
{
	uint64_t hash, last_hash = 0;

	spill(ledger);
	for (struct total *part; (part = load_next(ledger, ledger->by_key, &hash));) {
		if (hash != last_hash)
			rank_held(ledger, visit, owner);
		last_hash = hash;
		hold(ledger, part);
	}
	rank_held(ledger, visit, owner);
}

const struct total *ledger_next(struct ledger *ledger)
{
	uint64_t group;

	g_free(ledger->current);
	ledger->current = load_next(ledger, ledger->by_rank, &group);
	return ledger->current;
}

bool ledger_check(const struct ledger *ledger, GError **error)
{
	return scratch_check(&ledger->file, error) && sorter_check(ledger->by_key, error) &&
	       sorter_check(ledger->by_rank, error);
}
