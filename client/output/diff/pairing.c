#include "client/output/diff/pairing.h"

/* Each round pairs what the ones before it have left, in the order of first launches. */
enum round {
	BY_SHAPE_AND_DEVICE,
	BY_SHAPE,
	BY_NAME,
	ROUND_COUNT
};

struct matcher {
	const struct compared_report *reports;
	/* Short names that several kernels of one report share: overloads and templates. */
	GHashTable *shared_names;
	/* The entries of A that have a partner. */
	GHashTable *taken;
	GArray *pairs;
};

static void find_shared_names(const struct compared_report *compared, GHashTable *shared)
{
	g_autoptr(GHashTable) full_names = g_hash_table_new(g_str_hash, g_str_equal);

	for (guint i = 0; i < compared->summary.entries->len; i++) {
		const struct summary_entry *entry = compared->summary.entries->pdata[i];
		const char *earlier = g_hash_table_lookup(full_names, entry->short_name);

		if (earlier && !g_str_equal(earlier, entry->name))
			g_hash_table_add(shared, (char *)entry->short_name);
		g_hash_table_insert(full_names, (char *)entry->short_name, (char *)entry->name);
	}
}

/* Where the short name is enough, a kernel still matches after its parameters have changed. */
static char *make_key(const struct matcher *matcher, const struct summary_entry *entry,
		      enum round round)
{
	bool is_shared = g_hash_table_contains(matcher->shared_names, entry->short_name);
	char shape[FORMATTED_BYTES];

	return g_strdup_printf("%u %u %s:%s", entry->shape.unit,
			       round == BY_SHAPE_AND_DEVICE ? entry->device : 0,
			       round == BY_NAME ? "" : launch_shape_describe(&entry->shape, shape),
			       is_shared ? entry->name : entry->short_name);
}

static void match_round(struct matcher *matcher, enum round round)
{
	const struct compared_report *a = &matcher->reports[REPORT_A];
	g_autoptr(GHashTable) waiting = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
							      (GDestroyNotify)g_queue_free);

	for (guint i = 0; i < a->summary.entries->len; i++) {
		struct summary_entry *entry = a->summary.entries->pdata[i];
		g_autofree char *key = make_key(matcher, entry, round);

		if (!g_hash_table_contains(waiting, key))
			g_hash_table_insert(waiting, g_strdup(key), g_queue_new());
		if (!g_hash_table_contains(matcher->taken, entry))
			g_queue_push_tail(g_hash_table_lookup(waiting, key), entry);
	}
	for (guint i = 0; i < matcher->pairs->len; i++) {
		struct pair *pair = &g_array_index(matcher->pairs, struct pair, i);
		g_autofree char *key = make_key(matcher, pair->entries[REPORT_B], round);
		GQueue *queue = g_hash_table_lookup(waiting, key);

		if (pair->entries[REPORT_A] || !queue || !queue->length)
			continue;
		pair->entries[REPORT_A] = g_queue_pop_head(queue);
		g_hash_table_add(matcher->taken, (void *)pair->entries[REPORT_A]);
	}
}

static void add_alone(struct matcher *matcher, int which, const struct summary_entry *entry)
{
	struct pair pair = { .name = entry->short_name };

	pair.entries[which] = entry;
	g_array_append_val(matcher->pairs, pair);
}

GArray *pairing_make(const struct compared_report reports[REPORT_COUNT])
{
	const GPtrArray *a = reports[REPORT_A].summary.entries,
			*b = reports[REPORT_B].summary.entries;
	g_autoptr(GHashTable) shared_names = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
	GArray *pairs = g_array_new(false, false, sizeof(struct pair));
	struct matcher matcher = { reports, shared_names, taken, pairs };

	for (int which = 0; which < REPORT_COUNT; which++)
		find_shared_names(&reports[which], shared_names);
	for (guint i = 0; i < b->len; i++)
		add_alone(&matcher, REPORT_B, b->pdata[i]);
	for (enum round round = 0; round < ROUND_COUNT; round++)
		match_round(&matcher, round);
	for (guint i = 0; i < a->len; i++)
		if (!g_hash_table_contains(taken, a->pdata[i]))
			add_alone(&matcher, REPORT_A, a->pdata[i]);
	return pairs;
}

const struct summary_entry *pair_subject(const struct pair *pair)
{
	return pair->entries[pair->entries[REPORT_B] ? REPORT_B : REPORT_A];
}

const char *pair_match(const struct pair *pair)
{
	const struct summary_entry *a = pair->entries[REPORT_A], *b = pair->entries[REPORT_B];

	if (!a || !b)
		return a ? "only in A" : "only in B";
	return memcmp(&a->shape, &b->shape, sizeof(a->shape)) ? "other shape" : "same shape";
}
