#include "proto/filter/range_match.h"

#include <string.h>

bool range_is_of_kind(const Acu__RangeExpression *expression, const Acu__Range *range)
{
	return !range->is_pushed == !expression->is_stack &&
	       !strcmp(range->domain, expression->domain);
}

static bool are_all_started(const Acu__RangeExpression *expression, Acu__Range *const *ranges,
			    size_t count)
{
	for (size_t term = 0; term < expression->n_terms; term++) {
		size_t i = 0;

		while (i < count && !(range_is_of_kind(expression, ranges[i]) &&
				      !strcmp(ranges[i]->name, expression->terms[term]->name)))
			i++;
		if (i == count)
			return false;
	}
	return true;
}

/* In a set of states, bit n says that the first n terms have matched. */
static uint64_t skip_optional_terms(const Acu__RangeExpression *expression, uint64_t states)
{
	for (size_t term = 0; term < expression->n_terms; term++)
		if (expression->terms[term]->kind == ACU__RANGE_TERM__KIND__ANY_NUMBER)
			states |= (states & 1ULL << term) << 1;
	return states;
}

static uint64_t take_range(const Acu__RangeExpression *expression, uint64_t states,
			   const char *name)
{
	uint64_t next = expression->at_bottom ? 0 : 1;

	if (!expression->at_top)
		next |= states & 1ULL << expression->n_terms;
	for (size_t i = 0; i < expression->n_terms; i++) {
		const Acu__RangeTerm *term = expression->terms[i];

		if (!(states & 1ULL << i))
			continue;
		if (term->kind == ACU__RANGE_TERM__KIND__ANY_NUMBER)
			next |= 1ULL << i;
		else if (term->kind == ACU__RANGE_TERM__KIND__ANY_ONE || !strcmp(term->name, name))
			next |= 2ULL << i;
	}
	return skip_optional_terms(expression, next);
}

bool range_expression_matches(const Acu__RangeExpression *expression, Acu__Range *const *ranges,
			      size_t count)
{
	if (expression->n_terms > RANGE_TERMS_MAX)
		return false;
	if (!expression->is_stack)
		return are_all_started(expression, ranges, count);

	uint64_t states = skip_optional_terms(expression, 1);
	for (size_t i = 0; i < count; i++)
		if (range_is_of_kind(expression, ranges[i]))
			states = take_range(expression, states, ranges[i]->name);
	return states >> expression->n_terms & 1;
}

bool range_any_matches(Acu__RangeExpression *const *expressions, size_t expression_count,
		       Acu__Range *const *ranges, size_t count)
{
	for (size_t i = 0; i < expression_count; i++)
		if (range_expression_matches(expressions[i], ranges, count))
			return true;
	return false;
}
