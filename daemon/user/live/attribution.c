#include "daemon/user/live/attribution.h"

#include <math.h>

/* A sample this near to work may hold its counts, and gives them to it unless other work is there.
 */
#define SLACK_NS 1000
#define SLACK_WEIGHT_NS 0.001
#define FIT_ROUNDS 30
/* Bounds the work on a device that runs hundreds of kernels at once. */
#define PIECES_MAX (1 << 18)

/* The part of one share in one sample. */
struct piece {
	uint32_t sample;
	uint32_t share;
	uint32_t group;
	double ns;
};

/* Returns how many groups of shares there are. */
static size_t cut_into_pieces(const struct burst *burst, const struct share *shares, size_t count,
			      GArray *pieces)
{
	g_autoptr(GHashTable) groups = g_hash_table_new(g_int64_hash, g_int64_equal);
	uint32_t first = 0;

	for (uint32_t i = 0; i < count && pieces->len < PIECES_MAX; i++) {
		const struct share *share = &shares[i];
		uint32_t group = GPOINTER_TO_UINT(g_hash_table_lookup(groups, &share->key));

		if (!group)
			g_hash_table_insert(
				groups, (void *)&share->key,
				GUINT_TO_POINTER(group = g_hash_table_size(groups) + 1));
		while (first < burst->sample_count &&
		       burst->times[first + 1] <= share->start_ns - SLACK_NS)
			first++;
		for (uint32_t at = first;
		     at < burst->sample_count && burst->times[at] < share->end_ns + SLACK_NS;
		     at++) {
			int64_t ns = MIN(share->end_ns, burst->times[at + 1]) -
				     MAX(share->start_ns, burst->times[at]);

			g_array_append_vals(pieces,
					    &(struct piece){ at, i, group - 1,
							     MAX((double)ns, SLACK_WEIGHT_NS) },
					    1);
		}
	}
	if (pieces->len >= PIECES_MAX)
		g_array_set_size(pieces, 0);
	return g_hash_table_size(groups);
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): the analyzer does not know g_autofree */
static void measure_times(const struct burst *burst, struct share *shares, size_t count,
			  const GArray *pieces)
{
	const struct piece *all = (const void *)pieces->data;
	g_autofree double *work_ns = g_new0(double, burst->sample_count);
	struct share *longest = NULL;

	for (guint i = 0; i < pieces->len; i++)
		work_ns[all[i].sample] += all[i].ns;
	for (guint i = 0; i < pieces->len; i++) {
		shares[all[i].share].covered_ns += all[i].ns;
		shares[all[i].share].resolved_ns += all[i].ns * all[i].ns / work_ns[all[i].sample];
	}
	for (struct share *share = shares; share < shares + count; share++) {
		if (longest && share->start_ns < longest->end_ns) {
			double both_ns =
				(double)(MIN(share->end_ns, longest->end_ns) - share->start_ns);

			share->overlapped_ns += both_ns;
			longest->overlapped_ns += both_ns;
		}
		if (!longest || share->end_ns > longest->end_ns)
			longest = share;
	}
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

/*
 * Expectation maximisation: a sample is split by the rates of the groups in it, and each group's
 * rate is then what it got over its time. Splitting by time alone would smear a busy neighbour.
 */
static void share_out_count(const struct burst *burst, size_t column, struct share *shares,
			    const GArray *pieces, size_t group_count)
{
	const struct piece *all = (const void *)pieces->data;
	g_autofree double *rates = g_new(double, group_count), *got = g_new(double, group_count);
	g_autofree double *group_ns = g_new0(double, group_count);
	g_autofree double *expected = g_new(double, burst->sample_count);

	for (guint i = 0; i < pieces->len; i++) {
		rates[all[i].group] = 1;
		group_ns[all[i].group] += all[i].ns;
	}
	for (int round = FIT_ROUNDS; round >= 0; round--) {
		memset(expected, 0, burst->sample_count * sizeof(*expected));
		memset(got, 0, group_count * sizeof(*got));
		for (guint i = 0; i < pieces->len; i++)
			expected[all[i].sample] += rates[all[i].group] * all[i].ns;
		for (const struct piece *piece = all; piece < all + pieces->len; piece++) {
			double count = burst->values[piece->sample * burst->counts + column];
			double part = count == 0 ? 0
						 : count * rates[piece->group] * piece->ns /
							   expected[piece->sample];

			got[piece->group] += part;
			if (!round)
				shares[piece->share].counts[column] += part;
		}
		for (size_t group = 0; group < group_count; group++)
			rates[group] = group_ns[group] > 0 ? got[group] / group_ns[group] : 0;
	}
}

void attribution_share_out(const struct burst *burst, struct share *shares, size_t count)
{
	g_autoptr(GArray) pieces = g_array_new(false, false, sizeof(struct piece));
	size_t group_count = cut_into_pieces(burst, shares, count, pieces);

	if (!pieces->len)
		return;
	measure_times(burst, shares, count, pieces);
	for (size_t column = 0; column < burst->counts; column++)
		share_out_count(burst, column, shares, pieces, group_count);
}
