#include "daemon/user/passes/lenders.h"

/* With more, lenders lie further apart, which costs spans where none can leave launches out. */
#define GROUP_MAX 9

/* The first candidates that did one piece of work. */
struct group {
	struct lender_candidate members[GROUP_MAX];
	size_t count;
};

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

/* The earliest member that has the median duration of those up to `last_place`. */
static guint most_typical(struct group group, guint last_place)
{
	while (group.members[group.count - 1].place > last_place)
		group.count--;
	qsort(group.members, group.count, sizeof(*group.members), compare_candidates);

	const struct lender_candidate *median = &group.members[(group.count - 1) / 2];
	while (median > group.members && duration_of(median - 1) == duration_of(median))
		median--;
	return median->place;
}

void lenders_choose(const GArray *candidates, guint *lenders)
{
	g_autoptr(GArray) groups = g_array_new(false, true, sizeof(struct group));
	struct repeats trial;
	/* The slow passes must run up to here anyway. */
	guint last_new_place = 0;

	repeats_init(&trial);
	for (guint i = 0; i < candidates->len; i++) {
		const struct lender_candidate *candidate =
			&g_array_index(candidates, struct lender_candidate, i);
		bool is_new;
		struct original *first =
			repeats_match(&trial, candidate->launch, candidate->fingerprint, &is_new);

		/* In the trial, an original's id is that of its group. */
		if (is_new) {
			first->id = groups->len;
			g_array_set_size(groups, groups->len + 1);
			last_new_place = candidate->place;
		}

		struct group *group = &g_array_index(groups, struct group, first->id);
		if (group->count < GROUP_MAX)
			group->members[group->count++] = *candidate;
		original_release(first);
	}
	repeats_finish(&trial);
	for (guint i = 0; i < groups->len; i++) {
		const struct group *group = &g_array_index(groups, struct group, i);

		lenders[group->members[0].place] = most_typical(*group, last_new_place);
	}
}
