/* Whether the ranges around a launch satisfy an expression. */
#pragma once

#include <stdbool.h>

#include "filter.pb-c.h"

#define RANGE_TERMS_MAX 63

/* `wanted` is the expression's domain, or one of its names. */
bool range_name_matches(const Acu__RangeExpression *expression, const char *wanted,
			const char *name);

/* Whether the range is in the expression's domain, and pushed or started as it expects. */
bool range_is_of_kind(const Acu__RangeExpression *expression, const Acu__Range *range);

/* Pushed ranges come in the order of their stack, from the bottom. */
bool range_expression_matches(const Acu__RangeExpression *expression, Acu__Range *const *ranges,
			      size_t count);

bool range_any_matches(Acu__RangeExpression *const *expressions, size_t expression_count,
		       Acu__Range *const *ranges, size_t count);
