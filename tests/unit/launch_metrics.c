#include "daemon/user/metrics/launch_metrics.h"

#include <criterion/criterion.h>
#include <math.h>

static const struct unit_limits h100 = { 132, 32, 64, 32, 65536, 233472, 1024, { 256, 4, 128 } };
static double values[LAUNCH_METRIC_COUNT];

static void compute(uint64_t threads, int registers, int shared_bytes, int driver_blocks)
{
	Acu__Resources resources = { .registers_per_thread = registers,
				     .dynamic_shared_bytes = shared_bytes,
				     .resident_blocks = driver_blocks };
	const Acu__Launch launch = { .n_grid = 3,
				     .grid = (uint64_t[]){ 132, 4, 3 },
				     .n_block = 3,
				     .block = (uint64_t[]){ threads, 1, 1 },
				     .resources = &resources };

	launch_metrics_compute(&launch, &h100, values);
}

Test(launch_metrics, registers_are_rounded_for_each_warp_and_partition)
{
	/* 33 registers take 1,280 a warp; 12 such warps fit a partition, 48 a CU. */
	compute(256, 33, 0, -1);
	cr_assert_eq(values[LAUNCH_LIMIT_REGISTERS], 6);
	cr_assert_eq(values[LAUNCH_OCCUPANCY], 75);
	cr_assert_eq(values[LAUNCH_WAVES], 2);
	cr_assert_eq(values[LAUNCH_THREADS], 132 * 12 * 256);
}

Test(launch_metrics, shared_memory_counts_the_reserve)
{
	compute(33, 16, 57344, -1);
	cr_assert_eq(values[LAUNCH_RESIDENT_WARPS], 8);
	compute(33, 16, 57345, -1);
	cr_assert_eq(values[LAUNCH_LIMIT_SHARED], 3);
}

Test(launch_metrics, the_driver_has_the_last_word)
{
	compute(256, 16, 0, 2);
	cr_assert_eq(values[LAUNCH_LIMIT_WARPS], 8);
	cr_assert_eq(values[LAUNCH_OCCUPANCY], 25);
}

Test(launch_metrics, unknown_registers_leave_occupancy_unknown)
{
	compute(256, -1, 0, -1);
	cr_assert(isnan(values[LAUNCH_REGISTERS]) && isnan(values[LAUNCH_OCCUPANCY]));
	cr_assert_eq(values[LAUNCH_LIMIT_WARPS], 8);
}
