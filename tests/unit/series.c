#include "daemon/user/session/series.h"

#include <criterion/criterion.h>

/* The device's activity, cycles that have elapsed, and bytes. */
enum {
	COLUMNS = 3,
	ROWS = 7
};

static void check_bounds(const double rows[ROWS][COLUMNS], size_t wanted_first, size_t wanted_end)
{
	size_t first, end;

	cr_assert(series_find_launch(&rows[0][0], COLUMNS, ROWS, &first, &end));
	cr_assert(first == wanted_first && end == wanted_end, "%zu to %zu", first, end);
}

Test(series, keeps_an_edge_that_is_lost_in_the_activity_of_sampling)
{
	static const double rows[ROWS][COLUMNS] = { { 300, 2000, 0 },  { 300, 2001, 0 },
						    { 300, 2000, 40 }, { 2000, 1999, 8000 },
						    { 310, 2000, 90 }, { 300, 2000, 0 },
						    { 300, 2000, 0 } };

	check_bounds(rows, 2, 5);
}

Test(series, leaves_out_neighbours_that_have_only_the_background)
{
	static const double rows[ROWS][COLUMNS] = { { 300, 2000, 64 }, { 300, 1999, 0 },
						    { 300, 2001, 64 }, { 2000, 1999, 8000 },
						    { 300, 2001, 32 }, { 300, 2000, 0 },
						    { 300, 2000, 0 } };

	check_bounds(rows, 3, 4);
}

static size_t start_of(double third_bytes, size_t length)
{
	const double rows[ROWS][COLUMNS] = {
		{ 300, 2000, 0 },  { 2000, 2001, 0 },    { 2000, 2000, third_bytes },
		{ 2000, 1999, 0 }, { 2000, 2000, 8000 }, { 300, 2000, 0 },
		{ 300, 2000, 0 }
	};

	return series_skip_wait(&rows[0][0], COLUMNS, ROWS, 1, 5, length);
}

Test(series, skips_the_wait_before_a_launch)
{
	cr_assert(start_of(40, 1) == 4);
}

Test(series, keeps_a_quiet_phase_within_the_known_duration)
{
	cr_assert(start_of(0, 2) == 3 && start_of(0, 9) == 1);
}

Test(series, keeps_all_work_of_a_launch_that_took_longer)
{
	cr_assert(start_of(4000, 1) == 2);
}
