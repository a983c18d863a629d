#include "client/analysis/profile/summary.h"

#include <math.h>

static void entry_destroy(void *data)
{
	struct summary_entry *entry = data;

	g_bytes_unref(entry->key);
	g_array_unref(entry->rows);
	g_clear_pointer(&entry->ranks, g_array_unref);
	g_free(entry);
}

static guint entry_hash(const void *data)
{
	const struct summary_entry *entry = data;

	return g_bytes_hash(entry->key) + entry->device;
}

static gboolean entries_equal(const void *first, const void *second)
{
	const struct summary_entry *a = first, *b = second;

	return a->device == b->device && g_bytes_equal(a->key, b->key);
}

void summary_init(struct summary *summary)
{
	summary->entries = g_ptr_array_new_with_free_func(entry_destroy);
	summary->entries_by_key = g_hash_table_new(entry_hash, entries_equal);
	summary->strings = g_string_chunk_new(BUFSIZ);
	summary->ranks = NULL;
}

void summary_finish(struct summary *summary)
{
	g_ptr_array_unref(summary->entries);
	g_hash_table_unref(summary->entries_by_key);
	g_string_chunk_free(summary->strings);
	g_clear_pointer(&summary->ranks, g_array_unref);
}

static const char *keep(struct summary *summary, const char *text)
{
	return text ? g_string_chunk_insert_const(summary->strings, text) : NULL;
}

struct summary_entry *summary_find_entry(struct summary *summary, const Acu__Function *function,
					 struct launch_shape shape, uint32_t device)
{
	g_autoptr(GBytes) key = kernel_key_create(function, shape);
	const struct summary_entry wanted = { key, device, .shape = shape };
	struct summary_entry *entry = g_hash_table_lookup(summary->entries_by_key, &wanted);

	if (entry)
		return entry;
	entry = g_memdup2(&wanted, sizeof(wanted));
	entry->key = g_steal_pointer(&key);
	entry->name = keep(summary, function->demangled);
	entry->short_name = keep(summary, function->name);
	entry->time = (struct summary_row){ .label = DURATION_METRIC,
					    .name = DURATION_METRIC,
					    .unit = "nsecond",
					    .minimum = INFINITY,
					    .maximum = -INFINITY };
	entry->rows = g_array_new(false, false, sizeof(struct summary_row));
	g_ptr_array_add(summary->entries, entry);
	g_hash_table_add(summary->entries_by_key, entry);
	return entry;
}

/* Launches of one kernel nearly always have the same rows, so the search starts at `expected`. */
static struct summary_row *find_row(struct summary *summary, GArray *rows, guint expected,
				    const char *section, const struct page_row *shown)
{
	for (guint i = 0; i < rows->len; i++) {
		struct summary_row *row =
			&g_array_index(rows, struct summary_row, (expected + i) % rows->len);

		if (g_str_equal(row->label, shown->label) &&
		    g_str_equal(row->name, shown->value.name) && !g_strcmp0(row->section, section))
			return row;
	}

	const struct summary_row row = { keep(summary, section),
					 keep(summary, shown->label),
					 keep(summary, shown->value.name),
					 keep(summary, shown->value.unit),
					 .absence = keep(summary, shown->value.absence),
					 .minimum = INFINITY,
					 .maximum = -INFINITY };
	g_array_append_val(rows, row);
	return &g_array_index(rows, struct summary_row, rows->len - 1);
}

struct summary_entry *summary_count_launch(struct summary *summary, const struct kernel_view *view)
{
	struct summary_entry *entry =
		summary_find_entry(summary, view->function, launch_shape_of_kernel(view->kernel),
				   summary->ranks ? 0 : view->device->record->index);

	entry->launch_count++;
	entry->combined_count += view->kernel->source_launches || view->kernel->n_borrowed_columns;
	return entry;
}

void summary_match_rows(struct summary *summary, struct summary_entry *entry, const GArray *groups,
			void (*take)(void *data, guint row, double value), void *data)
{
	guint position = 0;

	for (guint i = 0; i < groups->len; i++) {
		const struct page_group *group = &g_array_index(groups, struct page_group, i);

		for (guint j = 0; j < group->rows->len; j++) {
			const struct page_row *shown =
				&g_array_index(group->rows, struct page_row, j);
			struct summary_row *row =
				find_row(summary, entry->rows, position++, group->title, shown);

			if (shown->value.absence)
				continue;
			row->absence = NULL;
			row->unit = keep(summary, shown->value.unit);
			take(data, row - (struct summary_row *)entry->rows->data,
			     shown->value.value);
		}
	}
}

void summary_row_add(struct summary_row *row, double value)
{
	row->count++;
	row->sum += value;
	row->minimum = MIN(row->minimum, value);
	row->maximum = MAX(row->maximum, value);
}

static void add_to_row(void *rows, guint row, double value)
{
	summary_row_add(&g_array_index((GArray *)rows, struct summary_row, row), value);
}

struct summary_entry *summary_add(struct summary *summary, const struct kernel_view *view,
				  const GArray *groups)
{
	struct summary_entry *entry = summary_count_launch(summary, view);
	const struct metric_value time = launch_time(view);

	if (!time.absence)
		summary_row_add(&entry->time, time.value);
	if (!time.absence || !entry->time.count) {
		entry->time.unit = keep(summary, time.unit);
		entry->time.absence = keep(summary, time.absence);
	}
	summary_match_rows(summary, entry, groups, add_to_row, entry->rows);
	return entry;
}

struct metric_value summary_value(const struct summary_row *row, enum statistic statistic)
{
	const double values[STATISTIC_COUNT] = { row->minimum,
						 row->count ? row->sum / (double)row->count : NAN,
						 row->maximum };

	return (struct metric_value){ row->name, row->unit, values[statistic],
				      .absence = row->absence };
}
