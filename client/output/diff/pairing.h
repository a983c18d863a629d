/* Matches the kernels of two reports. */
#pragma once

#include "client/output/diff/compared_report.h"

enum {
	REPORT_A,
	REPORT_B,
	REPORT_COUNT
};

struct pair {
	/* Without parameters. */
	const char *name;
	/* One is NULL for a kernel that only the other report has. */
	const struct summary_entry *entries[REPORT_COUNT];
};

/* Of struct pair: in the order of B's first launches, and then what only A has. */
GArray *pairing_make(const struct compared_report reports[REPORT_COUNT]);

/* B's entry, or else A's. */
const struct summary_entry *pair_subject(const struct pair *pair);

/* "same shape", "other shape", "only in A" or "only in B". */
const char *pair_match(const struct pair *pair);
