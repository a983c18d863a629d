#include "proto/text/expression.h"

#include <criterion/criterion.h>
#include <math.h>

static double value_of(const char *text, const double *operands)
{
	struct expression *expression = expression_parse(text, NULL);

	cr_assert_not_null(expression, "%s", text);
	double value = expression_evaluate(expression, operands);
	expression_destroy(expression);
	return value;
}

static void assert_refused(const char *text, const char *message)
{
	g_autoptr(GError) error = NULL;

	cr_assert_null(expression_parse(text, &error));
	cr_assert_str_eq(error->message, message);
}

Test(expression, follows_precedence)
{
	cr_assert_eq(value_of("1 + 2 * (3 + 4) - 8 / 2 / 2", NULL), 13);
	cr_assert_eq(value_of("-2 * -3 - -1.5e1", NULL), 21);
	cr_assert_eq(value_of("max(1, 7, 3) + min(4, 2)", NULL), 9);
}

Test(expression, compares_only_where_that_is_asked_for)
{
	static const char text[] = "(a < 2) + 2 * (a <= 2) + 4 * (a > 2) + 8 * (a >= 1 + 1) + "
				   "16 * (a == 2) + 32 * max(a != 2, 0)";
	struct expression *expression = expression_parse_with_comparisons(text, NULL);

	cr_assert_eq(expression_evaluate(expression, (double[]){ 1 }), 1 + 2 + 32);
	cr_assert_eq(expression_evaluate(expression, (double[]){ 2 }), 2 + 8 + 16);
	cr_assert_eq(expression_evaluate(expression, (double[]){ 3 }), 4 + 8 + 32);
	cr_assert(isnan(expression_evaluate(expression, (double[]){ NAN })));
	expression_destroy(expression);
	cr_assert_null(expression_parse_with_comparisons("1 < a < 3", NULL));
	assert_refused("a < 2", "position 3: expected an operator");
}

Test(expression, reads_each_name_once)
{
	cr_assert_eq(value_of("a.sum * b__c.avg.per_second + a.sum", (double[]){ 3, 10 }), 33);
}

Test(expression, has_no_value_after_dividing_by_zero_or_reading_an_absent_one)
{
	cr_assert(isnan(value_of("1 / (2 - 2)", NULL)));
	cr_assert(isnan(value_of("max(5, 1 / 0)", NULL)));
	cr_assert(isnan(value_of("min(a, 1)", (double[]){ NAN })));
	cr_assert(isnan(value_of("1 / (1e308 * 10)", NULL)));
}

Test(expression, names_position_and_cause)
{
	assert_refused("", "position 1: expected a metric, a number or '('");
	assert_refused("a b", "position 3: expected an operator");
	assert_refused("(a + 1", "position 7: expected ')'");
	assert_refused("2 * avg(a)", "position 5: the only functions are max and min");
	assert_refused("1e999", "position 1: this is not a usable number");
}

Test(expression, holds_the_deepest_nesting_and_refuses_more)
{
	g_autoptr(GString) text = g_string_new("1");

	for (int depth = 1; depth < EXPRESSION_MAX_DEPTH; depth++)
		g_string_append(g_string_prepend(text, "1 + 1 * max(0, "), ")");
	cr_assert_eq(value_of(text->str, NULL), EXPRESSION_MAX_DEPTH);
	g_string_append(g_string_prepend(text, "("), ")");
	cr_assert_null(expression_parse(text->str, NULL));
}

/* NOLINTNEXTLINE(misc-no-recursion): `depth` falls */
static double write_random(GRand *random, GString *text, int depth)
{
	if (!depth || !g_rand_int_range(random, 0, 4)) {
		int number = g_rand_int_range(random, 1, 20);

		g_string_append_printf(text, "%d", number);
		return number;
	}

	int choice = g_rand_int_range(random, 0, 4);
	g_string_append(text, choice == 3 ? "max(" : "(");
	double left = write_random(random, text, depth - 1);
	g_string_append_c(text, "+-*,"[choice]);
	double right = write_random(random, text, depth - 1);
	g_string_append_c(text, ')');
	return (double[]){ left + right, left - right, left * right, MAX(left, right) }[choice];
}

Test(expression, agrees_with_c_on_random_trees)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int round = 0; round < 2000; round++) {
		g_autoptr(GString) text = g_string_new(NULL);
		double expected = write_random(random, text, 6);

		cr_assert_eq(value_of(text->str, NULL), expected, "%s", text->str);
	}
}
