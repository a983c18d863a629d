/* Metric expressions: + - * /, parentheses, numbers, metric names, max() and min(). */
#pragma once

#include <glib.h>

#define EXPRESSION_MAX_BYTES 8192
#define EXPRESSION_MAX_DEPTH 32

struct expression;

/* An error names the position, counted from 1, and the cause. */
struct expression *expression_parse(const char *text, GError **error);
/* The same with < <= > >= == and !=, which give 1 or 0. */
struct expression *expression_parse_with_comparisons(const char *text, GError **error);
void expression_destroy(struct expression *expression);

/* The distinct names that the expression reads. */
size_t expression_operand_count(const struct expression *expression);
const char *expression_operand(const struct expression *expression, size_t index);

/* Takes one value for each operand. NaN if one of them is NaN or a divisor is zero. */
double expression_evaluate(const struct expression *expression, const double *operands);
