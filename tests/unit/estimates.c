#include "daemon/user/live/estimates.h"

#include <criterion/criterion.h>

#define DURATION_NS 2e9

Test(estimates, count_a_launch_once_however_many_bursts_hold_parts_of_it)
{
	struct estimates *estimates = estimates_create(1, 1);
	double found;

	for (unsigned launch = 0; launch < 3; launch++) {
		cr_assert_eq(estimates_find(estimates, 7, DURATION_NS, &found), 0);
		for (int part = 0; part < 4; part++)
			estimates_add(estimates, 7, DURATION_NS, &(double){ 5 }, 0.125, false,
				      !part);
	}
	cr_assert_eq(estimates_find(estimates, 7, DURATION_NS, &found), 3);
	cr_assert_eq(found, 40);
	estimates_destroy(estimates);
}
