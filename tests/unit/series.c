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
