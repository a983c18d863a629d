#include "daemon/user/passes/lenders.h"

/* With more, lenders lie further apart, which costs spans where none can leave launches out. */
#define CONSIDERED_MAX 9

static double duration_of(const struct lender_candidate *candidate)
{
	return candidate->fingerprint->parts[0];
}

static int compare_candidates(const void *left, const void *right)
{
	const struct lender_candidate *a = left, *b = right;

	if (duration_of(a) != duration_of(b))
		return duration_of(a) < duration_of(b) ? -1 : 1;
	return a->place < b->place ? -1 : a->place > b->place;
}

static const struct lender_candidate *candidate_at(const GArray *candidates, guint index)
{
	return &g_array_index(candidates, struct lender_candidate, index);
}

/* The earliest that has the median duration, of the first few up to `last_place`. */
static struct lender_candidate most_typical(const GArray *group, guint last_place)
{
	struct lender_candidate considered[CONSIDERED_MAX] = { *candidate_at(group, 0) };
	guint count = 1;

	for (; count < MIN(group->len, CONSIDERED_MAX) &&
	       candidate_at(group, count)->place <= last_place;
	     count++)
		considered[count] = *candidate_at(group, count);
	qsort(considered, count, sizeof(*considered), compare_candidates);

	const struct lender_candidate *median = &considered[(count - 1) / 2];
	while (median > considered && duration_of(median - 1) == duration_of(median))
		median--;
	return *median;
}

static bool serves_all(const struct lender_candidate *lender, const GArray *group)
{
	for (guint i = 0; i < group->len; i++)
		if (!fingerprint_matches(lender->fingerprint, candidate_at(group, i)->fingerprint))
			return false;
	return true;
}

/* Of GArray: the candidates that would borrow from one, behind that one. In order of those. */
static GPtrArray *group_by_work(const GArray *candidates)
{
	GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	struct repeats trial;

	repeats_init(&trial);
	for (guint i = 0; i < candidates->len; i++) {
		const struct lender_candidate *candidate = candidate_at(candidates, i);
		bool is_new;
		struct original *first =
			repeats_match(&trial, candidate->launch, candidate->fingerprint, &is_new);

		/* In the trial, an original's id is that of its group. */
		if (is_new) {
			first->id = groups->len;
			g_ptr_array_add(groups, g_array_new(false, false, sizeof(*candidate)));
		}
		g_array_append_vals(groups->pdata[first->id], candidate, 1);
		original_release(first);
	}
	repeats_finish(&trial);
	return groups;
}

void lenders_choose(const GArray *candidates, guint *lenders)
{
	g_autoptr(GPtrArray) groups = group_by_work(candidates);

	for (guint i = 0; i < groups->len; i++) {
		const GArray *group = groups->pdata[i];
		/* The slow passes must run up to the last new work anyway. */
		const struct lender_candidate lender =
			most_typical(group, candidate_at(groups->pdata[groups->len - 1], 0)->place);

		if (serves_all(&lender, group))
			lenders[candidate_at(group, 0)->place] = lender.place;
	}
}
