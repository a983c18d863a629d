#include "client/rules/scope.h"

#include <math.h>

#include "client/base/notice.h"
#include "client/rules/source_operands.h"
#include "proto/text/expression.h"

void vocabulary_init(struct vocabulary *vocabulary, const Acu__Rulebook *rules)
{
	*vocabulary = (struct vocabulary){
		.values = g_hash_table_new(g_str_hash, g_str_equal),
		.expressions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
						     (GDestroyNotify)expression_destroy),
	};
	for (size_t i = 0; i < rules->n_values; i++)
		g_hash_table_insert(vocabulary->values, rules->values[i]->name, rules->values[i]);
}

void vocabulary_finish(struct vocabulary *vocabulary)
{
	g_clear_pointer(&vocabulary->values, g_hash_table_unref);
	g_clear_pointer(&vocabulary->expressions, g_hash_table_unref);
}

/* Files are checked as they are read, so only a report can hold a text that does not parse. */
static const struct expression *parse_once(struct vocabulary *vocabulary, const char *text)
{
	void *expression;

	if (g_hash_table_lookup_extended(vocabulary->expressions, text, NULL, &expression))
		return expression;
	expression = expression_parse_with_comparisons(text, NULL);
	g_hash_table_insert(vocabulary->expressions, g_strdup(text), expression);
	if (!expression && !vocabulary->has_complained)
		notice(NOTICE_WARNING, "This acu cannot read some of the report's rules.");
	vocabulary->has_complained |= !expression;
	return expression;
}

void scope_finish(struct scope *scope)
{
	g_clear_pointer(&scope->known_values, g_hash_table_unref);
}

/* NOLINTBEGIN(misc-no-recursion): bounded by RULE_VALUES_MAX_DEPTH */
static double read_value(struct scope *scope, const Acu__RuleValue *value)
{
	if (!scope->known_values)
		scope->known_values = g_hash_table_new_full(NULL, NULL, NULL, g_free);

	double *known = g_hash_table_lookup(scope->known_values, value);
	if (known)
		return *known;
	if (scope->depth == RULE_VALUES_MAX_DEPTH)
		return NAN;

	/* A value that depends on itself finds this. */
	known = g_memdup2(&(double){ NAN }, sizeof(double));
	g_hash_table_insert(scope->known_values, (void *)value, known);
	scope->depth++;
	for (size_t i = 0; i < value->n_expression && isnan(*known); i++)
		*known = scope_evaluate(scope, value->expression[i]);
	scope->depth--;
	return *known;
}

static double read_operand(struct scope *scope, const char *name)
{
	if (g_str_has_prefix(name, SOURCE_OPERAND_PREFIX))
		return source_operand_sum(name, scope->listing, scope->instructions);

	const Acu__RuleValue *value = g_hash_table_lookup(scope->vocabulary->values, name);
	return value ? read_value(scope, value) : kernel_value(scope->view, name).value;
}

double scope_evaluate(struct scope *scope, const char *text)
{
	const struct expression *expression = parse_once(scope->vocabulary, text);

	if (!expression)
		return NAN;

	size_t count = expression_operand_count(expression);
	double *operands = g_new(double, count);
	for (size_t i = 0; i < count; i++)
		operands[i] = read_operand(scope, expression_operand(expression, i));

	double result = expression_evaluate(expression, operands);
	g_free(operands);
	return result;
}
/* NOLINTEND(misc-no-recursion) */
