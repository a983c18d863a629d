#include <criterion/criterion.h>
#include <math.h>

#include "daemon/user/passes/repeats.h"

static double lent_to_a_shorter_launch(const char *name, double value)
{
	return speedup_scale((struct speedup){ 1.25, NAN }, name, value);
}

Test(repeats, a_borrowed_rate_is_over_the_borrower_s_duration)
{
	static const char *const rates[] = {
		"sm__throughput.avg.pct_of_peak_sustained_elapsed",
		"sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed",
		"sm__inst_executed.sum.per_cycle_elapsed",
		"l1tex__t_bytes.sum.per_second",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(rates); i++) {
		double value = lent_to_a_shorter_launch(rates[i], 40);

		cr_expect_eq(value, 50, "%s", rates[i]);
	}
}

Test(repeats, the_compute_units_rates_go_by_their_cycles_and_others_by_the_time)
{
	const struct speedup at_a_higher_clock = { 1.25, 1 };
	const double values[] = {
		speedup_scale(at_a_higher_clock, "sm__throughput.avg.pct_of_peak_sustained_elapsed",
			      40),
		speedup_scale(at_a_higher_clock,
			      "lts__throughput.avg.pct_of_peak_sustained_elapsed", 40),
		speedup_scale(at_a_higher_clock, "l1tex__t_bytes.sum.per_second", 40),
	};

	cr_expect_eq(values[0], 40);
	cr_expect_eq(values[1], 50);
	cr_expect_eq(values[2], 50);
}

Test(repeats, the_lender_s_time_and_cycles_are_those_of_its_slow_passes)
{
	enum {
		DURATION,
		SLOW_CYCLES,
		FAST_CYCLES,
		BYTE_RATE,
		THROUGHPUT,
		COUNT
	};
	static const char *const names[COUNT] = {
		"gpu__time_duration.sum", "sm__cycles_elapsed.avg", "gpc__cycles_elapsed.avg",
		"l1tex__t_bytes.sum.per_second", "sm__throughput.avg.pct_of_peak_sustained_elapsed"
	};
	const struct backend backend = { .duration_counter = names[DURATION],
					 .slow_cycle_counter = names[SLOW_CYCLES],
					 .fast_cycle_counter = names[FAST_CYCLES] };
	const struct device device = { .backend = &backend,
				       .evaluator =
					       evaluator_create(&(GPtrArray){ 0 }, NULL, NULL) };
	struct finished_launch launch = { .device = &device };
	struct original original = { .fingerprint.parts = { 11000 } };
	double values[COUNT] = { 8000, NAN, 12000, NAN, NAN };

	for (size_t i = 0; i < COUNT; i++)
		evaluator_add_counter(device.evaluator, names[i]);
	original_keep(&original, &launch, (double[COUNT]){ 10000, 18000, 19000, 40, 40 }, 0);
	g_free(original_lend(&original, &launch, &(struct fingerprint){ .parts = { 8000 } },
			     values));
	cr_expect_eq(values[DURATION], 8000);
	cr_expect_eq(values[BYTE_RATE], 50);
	cr_expect_eq(values[THROUGHPUT], 60);
	g_free(original.values);
	evaluator_destroy(device.evaluator);
}

Test(repeats, other_borrowed_values_stay)
{
	static const char *const others[] = {
		"sm__inst_executed.sum",
		"sm__inst_executed.avg.pct_of_peak_sustained_active",
		"sm__cycles_active.avg.pct_of_peak_sustained_elapsed",
		"sm__cycles_elapsed.avg.per_second",
		"sm__warps_active.avg.per_cycle_elapsed",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
		double value = lent_to_a_shorter_launch(others[i], 40);

		cr_expect_eq(value, 40, "%s", others[i]);
	}
}

Test(repeats, a_borrowed_share_does_not_pass_the_peak)
{
	double value =
		lent_to_a_shorter_launch("sm__throughput.avg.pct_of_peak_sustained_elapsed", 95);

	cr_expect_eq(value, 95);
}
