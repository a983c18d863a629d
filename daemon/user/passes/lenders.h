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

/* Both arrays are of struct lender_candidate. The candidates are in order of their places. */
GArray *lenders_choose(const GArray *candidates);
