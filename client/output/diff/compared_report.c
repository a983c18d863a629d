#include "client/output/diff/compared_report.h"

#include <math.h>

#include "proto/message.h"

static char *keep(struct compared_report *compared, const char *text)
{
	return text ? g_string_chunk_insert_const(compared->summary.strings, text) : NULL;
}

static void describe_device(struct compared_report *compared, const Acu__Device *device)
{
	g_autofree char *text = g_strdup_printf("%s, route %s", device->name, device->route);

	if (!g_ptr_array_find(compared->devices, keep(compared, text), NULL))
		g_ptr_array_add(compared->devices, keep(compared, text));
	for (size_t i = 0; i < device->n_columns; i++)
		g_hash_table_insert(compared->descriptions,
				    keep(compared, device->columns[i]->name),
				    keep(compared, device->columns[i]->description));
}

static void add_unless_listed(GArray *rows, struct metric_value value)
{
	for (guint i = 0; i < rows->len; i++)
		if (g_str_equal(g_array_index(rows, struct page_row, i).label, value.name))
			return;
	g_array_append_vals(rows, &(struct page_row){ value.name, value }, 1);
}

static void take_kernel(struct compared_report *compared, const struct kernel_view *view,
			const GArray *groups, const GPtrArray *needed)
{
	for (guint i = 0; i < needed->len; i++) {
		struct metric_value value = kernel_value(view, needed->pdata[i]);

		if (value.name)
			add_unless_listed(g_array_index(groups, struct page_group, 0).rows, value);
	}
	summary_add(&compared->summary, view, groups);
	compared->launch_count++;
}

static void add_clocks(struct compared_report *compared, const struct clock_summary *clocks)
{
	if (clocks->core_mhz.count) {
		compared->least_core_mhz = fmin(compared->least_core_mhz, clocks->core_mhz.least);
		compared->greatest_core_mhz =
			fmax(compared->greatest_core_mhz, clocks->core_mhz.greatest);
	}
	compared->is_throttling_known |= clocks->throttles.count != 0;
	compared->was_throttled |= clock_summary_was_forced_down(clocks);
}

static void end_report(struct compared_report *compared, const struct report *report)
{
	const GPtrArray *devices = report->devices, *notes = report->notes;
	g_autofree char *why_partial = report_why_partial(report);

	for (guint i = 0; i < notes->len; i++)
		g_ptr_array_add(compared->notes,
				keep(compared, ((Acu__Note *)notes->pdata[i])->text));
	for (guint i = 0; i < devices->len; i++)
		add_clocks(compared, report_clocks(report, devices->pdata[i]));
	compared->why_partial = keep(compared, why_partial);
	compared->session = message_copy(&report->session->base);
}

bool compared_report_read(struct compared_report *compared, const struct report_source *source,
			  const struct import_criteria *rules, const GPtrArray *needed)
{
	g_autoptr(GHashTable) known_devices = g_hash_table_new(NULL, NULL);
	struct launch_reader reader = { rules, source, 1, stdout, .page = PAGE_RAW };

	*compared =
		(struct compared_report){ .name = source->name,
					  .descriptions = g_hash_table_new(g_str_hash, g_str_equal),
					  .devices = g_ptr_array_new(),

					  .notes = g_ptr_array_new(),
					  .least_core_mhz = NAN,
					  .greatest_core_mhz = NAN };
	summary_init(&compared->summary);
	while (launch_reader_next_report(&reader)) {
		while (launch_reader_next(&reader)) {
			if (g_hash_table_add(known_devices, (void *)reader.view.device->record))
				describe_device(compared, reader.view.device->record);
			take_kernel(compared, &reader.view, reader.groups, needed);
		}
		end_report(compared, reader.report);
	}
	return !reader.has_failed;
}

void compared_report_finish(struct compared_report *compared)
{
	summary_finish(&compared->summary);
	g_hash_table_unref(compared->descriptions);
	g_ptr_array_unref(compared->devices);
	g_ptr_array_unref(compared->notes);
	message_free(compared->session);
}

const struct summary_row *compared_report_find_row(const struct summary_entry *entry,
						   const char *name, guint hint)
{
	for (guint i = 0; i < entry->rows->len; i++) {
		const struct summary_row *row = &g_array_index(entry->rows, struct summary_row,
							       (hint + i) % entry->rows->len);

		if (g_str_equal(row->name, name))
			return row;
	}
	return NULL;
}

double compared_report_total_duration(const struct compared_report *compared)
{
	double total = compared->launch_count ? 0 : NAN;

	for (guint i = 0; i < compared->summary.entries->len; i++) {
		const struct summary_entry *entry = compared->summary.entries->pdata[i];
		const struct summary_row *row = compared_report_find_row(entry, DURATION_METRIC, 0);

		total += row && row->count == entry->launch_count ? row->sum : NAN;
	}
	return total;
}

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

static void add_alone(GArray *pairs, int which, const struct summary_entry *entry)
{
	struct pair pair = { .name = entry->short_name };

	pair.entries[which] = entry;
	g_array_append_val(pairs, pair);
}

GArray *compared_reports_pair(const struct compared_report reports[REPORT_COUNT])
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
		add_alone(pairs, REPORT_B, b->pdata[i]);
	for (enum round round = 0; round < ROUND_COUNT; round++)
		match_round(&matcher, round);
	for (guint i = 0; i < a->len; i++)
		if (!g_hash_table_contains(taken, a->pdata[i]))
			add_alone(pairs, REPORT_A, a->pdata[i]);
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
