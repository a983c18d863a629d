/*
 * Chooses which of a window's launches of the same new work lends its slow counters. The first is
 * often the least typical, as its code is cold or other work comes before it.
 */
#pragma once

#include "daemon/user/passes/repeats.h"

struct lender_candidate {
	guint place;
	const struct finished_launch *launch;
	const struct fingerprint *fingerprint;
};

/*
 * The candidates are in order of their places. `lenders` is by place, and gets the place of the
 * chosen launch at the first candidate of its work.
 */
void lenders_choose(const GArray *candidates, guint *lenders);
