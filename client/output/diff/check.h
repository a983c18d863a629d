/* Checks a condition of --fail-if against all the kernels of a comparison. */
#pragma once

#include "client/output/diff/change.h"

/* From best to worst. */
enum check_result {
	CHECK_PASSED,
	CHECK_NOT_JUDGED,
	CHECK_FAILED
};

struct remark {
	enum check_result result;
	/* The index of the pair, or -1 for the reports as a whole. */
	int pair;
	char *text;
};

struct check {
	/* As the user wrote it: METRIC, a comparison, and a signed change such as +5% or -1000. */
	const char *condition;
	char *metric;
	bool is_upper_bound;
	bool includes_bound;
	bool is_relative;
	double bound;

	enum check_result result;
	/* Of struct remark. One that passed is a reservation about a kernel that was judged. */
	GArray *remarks;
	unsigned judged_count;
};

/* The error gives the position in the condition, and the cause. Call check_finish() in any case. */
bool check_init(struct check *check, const char *text, GError **error);
void check_finish(struct check *check);

void check_evaluate(struct check *check, const struct compared_report reports[REPORT_COUNT],
		    const GArray *pairs);

/* Gives a notice for each remark, or one that says that the condition passed. */
void check_announce(const struct check *check, const GArray *pairs);

/* "passed", "not judged" or "failed". */
const char *check_result_name(enum check_result result);
