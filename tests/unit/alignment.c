#include "daemon/user/live/alignment.h"

#include <criterion/criterion.h>

#define SAMPLES 400
#define WORK_COUNT 4
#define ROUNDS 200
#define DURATION_NS 17000

/* The work's activity is `rates` for each nanosecond. The samples' clock is `skew_ns` ahead. */
static void check_counts(const double rates[WORK_COUNT], int64_t interval_ns, int64_t skew_ns,
			 GRand *random)
{
	int64_t times[SAMPLES + 1];
	double values[SAMPLES] = { 0 }, counts[WORK_COUNT] = { 0 };
	struct burst burst = { SAMPLES, 1, times, values };
	struct share shares[WORK_COUNT];

	for (int64_t i = 0; i <= SAMPLES; i++)
		times[i] = i * interval_ns;
	for (int64_t k = 0; k < WORK_COUNT; k++) {
		int64_t start_ns = (k * 90 + g_rand_int_range(random, 10, 50)) * interval_ns +
				   g_rand_int_range(random, 0, (int)interval_ns);
		int64_t end_ns = start_ns + DURATION_NS;

		shares[k] = (struct share){ start_ns, end_ns, k, .is_kernel = rates[k] > 0,
					    .counts = &counts[k] };
		for (size_t i = 0; i < SAMPLES; i++) {
			int64_t ns = MIN(end_ns, times[i + 1] - skew_ns) -
				     MAX(start_ns, times[i] - skew_ns);

			values[i] += rates[k] * (double)MAX(ns, 0);
		}
	}

	int64_t shift_ns = alignment_find_shift(&burst, shares, WORK_COUNT, 0);
	for (size_t i = 0; i <= SAMPLES; i++)
		times[i] += shift_ns;
	attribution_share_out(&burst, shares, WORK_COUNT);
	for (size_t k = 0; k < WORK_COUNT; k++)
		cr_assert_float_eq(counts[k], rates[k] * DURATION_NS, 0.01 * rates[k] * DURATION_NS,
				   "work %zu has %g after a shift of %ld ns", k, counts[k],
				   shift_ns);
}

static void check_many(const double rates[WORK_COUNT], int64_t interval_ns, int64_t skew_ns)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int round = 0; round < ROUNDS; round++)
		check_counts(rates, interval_ns, skew_ns, random);
}

Test(alignment, is_not_misled_by_a_copy_that_uses_no_compute_unit)
{
	check_many((double[]){ 2, 2, 2, 0 }, 100000, 0);
}

Test(alignment, is_not_misled_by_a_kernel_that_uses_few_compute_units)
{
	check_many((double[]){ 132, 132, 1, 132 }, 100000, 0);
	check_many((double[]){ 132, 132, 1, 132 }, 4000, 0);
}

Test(alignment, follows_a_skewed_clock_beside_a_copy)
{
	check_many((double[]){ 2, 2, 2, 0 }, 4000, 30000);
	check_many((double[]){ 2, 2, 2, 0 }, 4000, -3000);
}

Test(alignment, follows_a_skewed_clock_beside_a_kernel_that_uses_few_compute_units)
{
	check_many((double[]){ 132, 132, 1, 132 }, 4000, 30000);
	check_many((double[]){ 132, 132, 1, 132 }, 4000, -3000);
}
