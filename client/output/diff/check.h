/* What a condition comes to over all the kernels of a comparison. */
#pragma once

#include "client/output/diff/condition.h"

/* From best to worst. */
enum ruling {
	RULING_PASSED,
	RULING_NOT_JUDGED,
	RULING_FAILED
};

struct remark {
	enum ruling ruling;
	/* The index of the pair, or -1 for the reports as a whole. */
	int pair;
	char *text;
};

struct judgement {
	struct condition condition;
	enum ruling ruling;
	/* Of struct remark. One that passed is a reservation about a kernel that was judged. */
	GArray *remarks;
	unsigned judged_count;
};

/* Parses the condition. Call judgement_finish() in any case. */
bool judgement_init(struct judgement *judgement, const char *condition, GError **error);
void judgement_finish(struct judgement *judgement);

void judgement_reach(struct judgement *judgement, const struct side sides[SIDE_COUNT],
		     const GArray *pairs);

/* Gives a notice for each remark, or one that says that the condition passed. */
void judgement_announce(const struct judgement *judgement, const GArray *pairs);

/* "passed", "not judged" or "failed". */
const char *ruling_name(enum ruling ruling);
