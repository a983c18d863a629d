#include "proto/filter/range_match.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "proto/filter/pattern.h"

struct compiled {
	struct compiled *next;
	struct pattern *pattern;
	char expression[];
};

/* A process meets only the few expressions of its command line, so they are kept for good. */
static const struct pattern *pattern_of(const char *expression)
{
	static struct compiled *_Atomic all;
	char unused[PATTERN_ERROR_BYTES];

	for (const struct compiled *known = all; known; known = known->next)
		if (!strcmp(known->expression, expression))
			return known->pattern;

	size_t size = strlen(expression) + 1;
	struct compiled *added = malloc(sizeof(*added) + size);
	if (!added || !(added->pattern = pattern_compile(expression, true, unused))) {
		free(added);
		return NULL;
	}
	memcpy(added->expression, expression, size);
	added->next = all;
	while (!atomic_compare_exchange_weak(&all, &added->next, added))
		continue;
	return added->pattern;
}

bool range_name_matches(const Acu__RangeExpression *expression, const char *wanted,
			const char *name)
{
	if (!expression->is_regular)
		return !strcmp(wanted, name);

	const struct pattern *pattern = pattern_of(wanted);
	return pattern && pattern_match(pattern, name) == PATTERN_MATCHES;
}

bool range_is_of_kind(const Acu__RangeExpression *expression, const Acu__Range *range)
{
	return !range->is_pushed == !expression->is_stack &&
	       range_name_matches(expression, expression->domain, range->domain);
}

static bool are_all_started(const Acu__RangeExpression *expression, Acu__Range *const *ranges,
			    size_t count)
{
	for (size_t term = 0; term < expression->n_terms; term++) {
		size_t i = 0;

		while (i < count && !(range_is_of_kind(expression, ranges[i]) &&
				      range_name_matches(expression, expression->terms[term]->name,
							 ranges[i]->name)))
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
		else if (term->kind == ACU__RANGE_TERM__KIND__ANY_ONE ||
			 range_name_matches(expression, term->name, name))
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
