#include "client/analysis/profile/rank_summary.h"

#include <inttypes.h>
#include <stdbool.h>

#include "client/base/notice.h"
#include "proto/support/failure.h"

/* About what an entry's key and lists, or a place in a table, take beside the structure itself. */
#define OVERHEAD_BYTES 256

struct sum {
	double total;
	uint64_t count;
};

struct rank_sums {
	struct summary_entry *entry;
	uint32_t rank;
	uint64_t launch_count;
	/* Of struct sum, like the entry's rows. */
	GArray *sums;
};

static guint sums_hash(const void *data)
{
	const struct rank_sums *sums = data;

	return g_direct_hash(sums->entry) * 31 + sums->rank;
}

static gboolean sums_equal(const void *first, const void *second)
{
	const struct rank_sums *a = first, *b = second;

	return a->entry == b->entry && a->rank == b->rank;
}

static void sums_destroy(void *data)
{
	g_array_unref(((struct rank_sums *)data)->sums);
	g_free(data);
}

void rank_summary_init(struct rank_summary *by_rank, size_t max_bytes)
{
	*by_rank = (struct rank_summary){
		.open = g_hash_table_new_full(sums_hash, sums_equal, sums_destroy, NULL),
		.max_bytes = max_bytes,
	};
	summary_init(&by_rank->summary);
	by_rank->summary.ranks = rank_list_create();
}

void rank_summary_finish(struct rank_summary *by_rank)
{
	g_hash_table_unref(by_rank->open);
	summary_finish(&by_rank->summary);
}

static struct rank_sums *find_sums(struct rank_summary *by_rank, const struct kernel_view *view)
{
	struct rank_sums key = { .entry = summary_count_launch(&by_rank->summary, view),
				 .rank = view->process->rank->number };
	struct rank_sums *sums = g_hash_table_lookup(by_rank->open, &key);

	if (sums)
		return sums;
	if (!key.entry->ranks) {
		key.entry->ranks = rank_list_create();
		by_rank->folded_bytes +=
			sizeof(*key.entry) + OVERHEAD_BYTES + strlen(view->function->mangled);
	}
	key.sums = g_array_new(false, true, sizeof(struct sum));
	sums = g_memdup2(&key, sizeof(key));
	g_hash_table_add(by_rank->open, sums);
	by_rank->open_bytes += sizeof(key) + OVERHEAD_BYTES;
	by_rank->folded_bytes += sizeof(key.rank);
	return sums;
}

static void add_value(void *data, guint row, double value)
{
	GArray *sums = data;

	if (row >= sums->len)
		g_array_set_size(sums, row + 1);
	g_array_index(sums, struct sum, row).total += value;
	g_array_index(sums, struct sum, row).count++;
}

void rank_summary_add(struct rank_summary *by_rank, const struct kernel_view *view,
		      const GArray *groups)
{
	by_rank->rankless_count += !view->process->rank;
	if (!view->process->rank || by_rank->has_overflowed)
		return;

	struct rank_sums *sums = find_sums(by_rank, view);
	guint old_rows = sums->entry->rows->len, old_sums = sums->sums->len;

	sums->launch_count++;
	summary_match_rows(&by_rank->summary, sums->entry, groups, add_value, sums->sums);
	by_rank->folded_bytes += (sums->entry->rows->len - old_rows) * sizeof(struct summary_row);
	by_rank->open_bytes += (sums->sums->len - old_sums) * sizeof(struct sum);
	by_rank->has_overflowed = by_rank->open_bytes + by_rank->folded_bytes > by_rank->max_bytes;
}

static void fold_mean(struct summary_row *row, double mean, uint32_t rank)
{
	if (mean < row->minimum || (mean == row->minimum && rank < row->minimum_rank))
		row->minimum_rank = rank;
	if (mean > row->maximum || (mean == row->maximum && rank < row->maximum_rank))
		row->maximum_rank = rank;
	summary_row_add(row, mean);
}

static void fold(const struct rank_sums *sums)
{
	struct summary_entry *entry = sums->entry;

	if (!entry->ranks->len || sums->launch_count < entry->fewest_launches)
		entry->fewest_launches = sums->launch_count;
	entry->most_launches = MAX(entry->most_launches, sums->launch_count);
	g_array_append_val(entry->ranks, sums->rank);
	for (guint i = 0; i < sums->sums->len; i++) {
		const struct sum *sum = &g_array_index(sums->sums, struct sum, i);

		if (sum->count)
			fold_mean(&g_array_index(entry->rows, struct summary_row, i),
				  sum->total / (double)sum->count, sums->rank);
	}
}

static int compare_ranks(const void *first, const void *second)
{
	const struct rank_sums *a = first, *b = second;

	return (a->rank > b->rank) - (a->rank < b->rank);
}

void rank_summary_end_report(struct rank_summary *by_rank, const GPtrArray *processes)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	/* The table's own order depends on addresses, and would change a mean's last digit. */
	g_autoptr(GList) open = g_list_sort(g_hash_table_get_keys(by_rank->open), compare_ranks);

	for (const GList *link = open; link; link = link->next)
		fold(link->data);
	g_hash_table_remove_all(by_rank->open);
	by_rank->open_bytes = 0;

	for (guint i = 0; i < processes->len; i++) {
		const Acu__Rank *rank = ((const Acu__Process *)processes->pdata[i])->rank;

		if (!rank)
			continue;
		by_rank->job_size = MAX(by_rank->job_size, rank->count);
		if (g_hash_table_add(seen, GUINT_TO_POINTER(rank->number)))
			g_array_append_val(by_rank->summary.ranks, rank->number);
	}
}

bool rank_summary_conclude(struct rank_summary *by_rank, GError **error)
{
	struct summary *summary = &by_rank->summary;

	if (by_rank->has_overflowed) {
		g_ptr_array_set_size(summary->entries, 0);
		return fail(error,
			    "The spread across ranks would take more than %zu MiB. Narrow the "
			    "import with --metrics, --section or --kernel-name.",
			    by_rank->max_bytes >> 20);
	}
	rank_list_sort(summary->ranks);
	for (guint i = 0; i < summary->entries->len; i++)
		rank_list_sort(((struct summary_entry *)summary->entries->pdata[i])->ranks);
	return summary->ranks->len ||
	       fail(error, "No process has a rank, as none was started by mpirun, srun or "
			   "torchrun. --print-summary per-kernel needs none.");
}

void rank_summary_tell_of_gaps(const struct rank_summary *by_rank)
{
	g_autofree char *repeated = rank_list_format_repeated(by_rank->summary.ranks);
	g_autofree char *missing = rank_list_format_gaps(by_rank->summary.ranks, by_rank->job_size);

	if (by_rank->rankless_count)
		notice(NOTICE_WARNING,
		       "The spread leaves out processes that have no rank (launches: %" PRIu64 ").",
		       by_rank->rankless_count);
	if (*repeated)
		notice(NOTICE_WARNING,
		       "Some ranks are in several reports, and count once for each: %s. The "
		       "reports may be of different jobs.",
		       repeated);
	if (*missing)
		notice(NOTICE_WARNING, "Of the job's %u ranks, these are in no report: %s.",
		       by_rank->job_size, missing);
}

static uint32_t rank_at(const GArray *list, guint index)
{
	return g_array_index(list, uint32_t, index);
}

GArray *rank_list_create(void)
{
	return g_array_new(false, false, sizeof(uint32_t));
}

static int compare(const void *first, const void *second)
{
	const uint32_t *a = first, *b = second;

	return (*a > *b) - (*a < *b);
}

void rank_list_sort(GArray *list)
{
	g_array_sort(list, compare);
}

GArray *rank_list_subtract(const GArray *all, const GArray *some)
{
	GArray *rest = rank_list_create();

	for (guint i = 0, next = 0; i < all->len; i++) {
		uint32_t rank = rank_at(all, i);

		if (next < some->len && rank_at(some, next) == rank)
			next++;
		else
			g_array_append_val(rest, rank);
	}
	return rest;
}

static void append_run(GString *text, uint32_t first, uint32_t last)
{
	g_string_append_printf(text, "%s%u", text->len ? "," : "", first);
	if (last > first)
		g_string_append_printf(text, "-%u", last);
}

char *rank_list_format(const GArray *list)
{
	GString *text = g_string_new(NULL);

	for (guint first = 0, end = 1; first < list->len; first = end++) {
		while (end < list->len && rank_at(list, end) - rank_at(list, end - 1) <= 1)
			end++;
		append_run(text, rank_at(list, first), rank_at(list, end - 1));
	}
	return g_string_free(text, false);
}

char *rank_list_format_repeated(const GArray *list)
{
	g_autoptr(GArray) repeated = rank_list_create();

	for (guint i = 1; i < list->len; i++)
		if (rank_at(list, i) == rank_at(list, i - 1))
			g_array_append_val(repeated, g_array_index(list, uint32_t, i));
	return rank_list_format(repeated);
}

char *rank_list_format_gaps(const GArray *list, uint32_t size)
{
	GString *text = g_string_new(NULL);
	uint32_t next = 0;

	for (guint i = 0; i < list->len && rank_at(list, i) < size; i++) {
		if (rank_at(list, i) > next)
			append_run(text, next, rank_at(list, i) - 1);
		next = rank_at(list, i) + 1;
	}
	if (next < size)
		append_run(text, next, size - 1);
	return g_string_free(text, false);
}
