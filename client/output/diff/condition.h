/* What --fail-if takes: METRIC, a comparison, and a signed change such as +5% or -1000. */
#pragma once

#include "client/output/diff/change.h"

struct condition {
	/* As the user wrote it. */
	const char *text;
	char *metric;
	bool is_upper_bound;
	bool includes_bound;
	bool is_relative;
	double bound;
};

/* The error gives the position and the cause. Call condition_finish() in any case. */
bool condition_parse(struct condition *condition, const char *text, GError **error);
void condition_finish(struct condition *condition);

/* The change must have a difference. */
bool condition_holds(const struct condition *condition, const struct change *change);
