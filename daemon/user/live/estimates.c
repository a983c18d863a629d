#include "daemon/user/live/estimates.h"

#include <math.h>

#define KEYS_MAX 16384
/* One kernel and shape may serve many problems, such as the matrix products of a model. */
#define ESTIMATES_OF_KEY_MAX 16
#define DURATION_SHARE 0.15
#define DURATION_SLACK_NS 500
/* Unless one of them is well resolved. */
#define LAUNCHES_MIN 3

struct estimate {
	unsigned launch_count;
	bool has_resolved;
	double duration_ns;
	double coverage;
	/* Sums. Steady values are weighted by coverage, as counts are by their nature. */
	double row[];
};

struct estimates {
	size_t row_length;
	size_t counts;
	/* Of GPtrArray of struct estimate. */
	GHashTable *by_key;
};

struct estimates *estimates_create(size_t row_length, size_t counts)
{
	const struct estimates estimates = { row_length, counts,
					     g_hash_table_new_full(
						     g_int64_hash, g_int64_equal, g_free,
						     (GDestroyNotify)g_ptr_array_unref) };

	return g_memdup2(&estimates, sizeof(estimates));
}

void estimates_destroy(struct estimates *estimates)
{
	g_hash_table_unref(estimates->by_key);
	g_free(estimates);
}

static struct estimate *find_closest(const GPtrArray *known, double duration_ns)
{
	double least_ns = DURATION_SHARE * duration_ns + DURATION_SLACK_NS;
	struct estimate *closest = NULL;

	for (guint i = 0; known && i < known->len; i++) {
		struct estimate *estimate = known->pdata[i];
		double distance_ns =
			fabs(estimate->duration_ns / estimate->launch_count - duration_ns);

		if (distance_ns <= least_ns) {
			closest = estimate;
			least_ns = distance_ns;
		}
	}
	return closest;
}

void estimates_add(struct estimates *estimates, uint64_t key, double duration_ns, const double *row,
		   double coverage, bool is_resolved, bool is_first_part)
{
	GPtrArray *known = g_hash_table_lookup(estimates->by_key, &key);
	struct estimate *estimate = find_closest(known, duration_ns);

	if (!known) {
		/* A program that never repeats itself must not fill memory, or bar its later
		 * kernels. */
		if (g_hash_table_size(estimates->by_key) == KEYS_MAX)
			estimates_forget_all(estimates);
		g_hash_table_insert(estimates->by_key, g_memdup2(&key, sizeof(key)),
				    known = g_ptr_array_new_with_free_func(g_free));
	}
	if (!estimate) {
		if (known->len == ESTIMATES_OF_KEY_MAX)
			g_ptr_array_remove_index(known, 0);
		estimate = g_malloc0(sizeof(*estimate) + estimates->row_length * sizeof(*row));
		g_ptr_array_add(known, estimate);
	}
	if (is_first_part || !estimate->launch_count) {
		estimate->launch_count++;
		estimate->duration_ns += duration_ns;
	}
	estimate->has_resolved |= is_resolved;
	estimate->coverage += coverage;
	for (size_t i = 0; i < estimates->row_length; i++)
		estimate->row[i] += i < estimates->counts ? row[i] : row[i] * coverage;
}

void estimates_forget(struct estimates *estimates, uint64_t key)
{
	g_hash_table_remove(estimates->by_key, &key);
}

void estimates_forget_all(struct estimates *estimates)
{
	g_hash_table_remove_all(estimates->by_key);
}

unsigned estimates_find(const struct estimates *estimates, uint64_t key, double duration_ns,
			double *row)
{
	const struct estimate *estimate =
		find_closest(g_hash_table_lookup(estimates->by_key, &key), duration_ns);

	if (!estimate || (!estimate->has_resolved && estimate->launch_count < LAUNCHES_MIN))
		return 0;
	for (size_t i = 0; i < estimates->row_length; i++)
		row[i] = estimate->row[i] / estimate->coverage;
	return estimate->launch_count;
}
