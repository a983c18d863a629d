#include "proto/text/expression.h"

#include <math.h>

#include "proto/support/failure.h"

/*
 * Each level of nesting can leave a comparison, a sum, a product and a max() or min() unfinished.
 */
#define STACK_SIZE (4 * (EXPRESSION_MAX_DEPTH + 2))

enum operation {
	PUSH_NUMBER,
	PUSH_OPERAND,
	NEGATE,
	ADD,
	SUBTRACT,
	MULTIPLY,
	DIVIDE,
	MAXIMUM,
	MINIMUM,
	LESS,
	AT_MOST,
	GREATER,
	AT_LEAST,
	EQUAL,
	UNEQUAL,
};

/* From the loosest binding to the tightest. */
enum level {
	COMPARISON,
	SUM,
	PRODUCT,
};

static const struct infix {
	const char *symbol;
	enum operation operation;
	enum level level;
} infixes[] = {
	{ "<=", AT_MOST, COMPARISON },
	{ ">=", AT_LEAST, COMPARISON },
	{ "==", EQUAL, COMPARISON },
	{ "!=", UNEQUAL, COMPARISON },
	{ "<", LESS, COMPARISON },
	{ ">", GREATER, COMPARISON },
	{ "+", ADD, SUM },
	{ "-", SUBTRACT, SUM },
	{ "*", MULTIPLY, PRODUCT },
	{ "/", DIVIDE, PRODUCT },
};

struct instruction {
	enum operation operation;
	double number;
	guint operand;
};

struct expression {
	GArray *postfix;
	GPtrArray *operands;
};

struct parser {
	const char *text;
	const char *at;
	int depth;
	enum level loosest;
	struct expression *out;
	GError **error;
};

static bool reject(struct parser *parser, const char *cause)
{
	return fail(parser->error, "position %td: %s", parser->at - parser->text + 1, cause);
}

static bool emit(struct parser *parser, struct instruction instruction)
{
	g_array_append_val(parser->out->postfix, instruction);
	return true;
}

static bool emit_operation(struct parser *parser, enum operation operation)
{
	return emit(parser, (struct instruction){ .operation = operation });
}

static char peek(struct parser *parser)
{
	while (g_ascii_isspace(*parser->at))
		parser->at++;
	return *parser->at;
}

static bool accept(struct parser *parser, char symbol)
{
	if (peek(parser) != symbol)
		return false;
	parser->at++;
	return true;
}

static bool parse_number(struct parser *parser)
{
	char *end;
	double number = g_ascii_strtod(parser->at, &end);

	if (end == parser->at || !isfinite(number))
		return reject(parser, "this is not a usable number");
	parser->at = end;
	return emit(parser, (struct instruction){ .operation = PUSH_NUMBER, .number = number });
}

static bool emit_operand(struct parser *parser, const char *name)
{
	GPtrArray *operands = parser->out->operands;
	guint index;

	if (!g_ptr_array_find_with_equal_func(operands, name, g_str_equal, &index)) {
		index = operands->len;
		g_ptr_array_add(operands, g_strdup(name));
	}
	return emit(parser, (struct instruction){ .operation = PUSH_OPERAND, .operand = index });
}

/* NOLINTBEGIN(misc-no-recursion): bounded by EXPRESSION_MAX_DEPTH */
static bool parse_level(struct parser *parser, enum level level);

static bool parse_arguments(struct parser *parser, enum operation fold)
{
	if (!parse_level(parser, parser->loosest))
		return false;
	while (accept(parser, ','))
		if (!parse_level(parser, parser->loosest) || !emit_operation(parser, fold))
			return false;
	return accept(parser, ')') || reject(parser, "expected ',' or ')'");
}

static bool parse_name(struct parser *parser)
{
	const char *start = parser->at;

	while (g_ascii_isalnum(*parser->at) || *parser->at == '_' || *parser->at == '.')
		parser->at++;

	g_autofree char *name = g_strndup(start, parser->at - start);
	if (!accept(parser, '('))
		return emit_operand(parser, name);
	if (g_str_equal(name, "max") || g_str_equal(name, "min"))
		return parse_arguments(parser, name[1] == 'a' ? MAXIMUM : MINIMUM);
	parser->at = start;
	return reject(parser, "the only functions are max and min");
}

static bool parse_factor(struct parser *parser)
{
	char first = peek(parser);
	bool parsed;

	if (++parser->depth > EXPRESSION_MAX_DEPTH)
		parsed =
			reject(parser, "nested more than " STRINGIFY(EXPRESSION_MAX_DEPTH) " deep");
	else if (accept(parser, '-'))
		parsed = parse_factor(parser) && emit_operation(parser, NEGATE);
	else if (accept(parser, '('))
		parsed = parse_level(parser, parser->loosest) &&
			 (accept(parser, ')') || reject(parser, "expected ')'"));
	else if (g_ascii_isdigit(first) || first == '.')
		parsed = parse_number(parser);
	else if (g_ascii_isalpha(first) || first == '_')
		parsed = parse_name(parser);
	else
		parsed = reject(parser, "expected a metric, a number or '('");
	parser->depth--;
	return parsed;
}

static const struct infix *peek_infix(struct parser *parser, enum level level)
{
	peek(parser);
	for (size_t i = 0; i < G_N_ELEMENTS(infixes); i++)
		if (infixes[i].level == level && g_str_has_prefix(parser->at, infixes[i].symbol))
			return &infixes[i];
	return NULL;
}

static bool parse_level(struct parser *parser, enum level level)
{
	if (level > PRODUCT)
		return parse_factor(parser);
	if (!parse_level(parser, level + 1))
		return false;
	for (const struct infix *infix; (infix = peek_infix(parser, level));) {
		parser->at += strlen(infix->symbol);
		if (!parse_level(parser, level + 1) || !emit_operation(parser, infix->operation))
			return false;
		if (level == COMPARISON && peek_infix(parser, level))
			return reject(parser, "comparisons cannot be chained");
	}
	return true;
}
/* NOLINTEND(misc-no-recursion) */

static struct expression *parse(const char *text, enum level loosest, GError **error)
{
	if (strlen(text) > EXPRESSION_MAX_BYTES) {
		failure_set(error, "longer than %d bytes", EXPRESSION_MAX_BYTES);
		return NULL;
	}

	struct expression *expression = g_new(struct expression, 1);
	expression->postfix = g_array_new(false, false, sizeof(struct instruction));
	expression->operands = g_ptr_array_new_with_free_func(g_free);

	struct parser parser = { text, text, .loosest = loosest, .out = expression,
				 .error = error };
	if (parse_level(&parser, loosest) &&
	    (!peek(&parser) || reject(&parser, "expected an operator")))
		return expression;
	expression_destroy(expression);
	return NULL;
}

struct expression *expression_parse(const char *text, GError **error)
{
	return parse(text, SUM, error);
}

struct expression *expression_parse_with_comparisons(const char *text, GError **error)
{
	return parse(text, COMPARISON, error);
}

void expression_destroy(struct expression *expression)
{
	if (!expression)
		return;
	g_array_unref(expression->postfix);
	g_ptr_array_unref(expression->operands);
	g_free(expression);
}

size_t expression_operand_count(const struct expression *expression)
{
	return expression->operands->len;
}

const char *expression_operand(const struct expression *expression, size_t index)
{
	return expression->operands->pdata[index];
}

static double combine(enum operation operation, double left, double right)
{
	if (!isfinite(left) || !isfinite(right))
		return NAN;
	switch (operation) {
	case ADD:
		return left + right;
	case SUBTRACT:
		return left - right;
	case MULTIPLY:
		return left * right;
	case DIVIDE:
		return right == 0 ? NAN : left / right;
	case MAXIMUM:
		return MAX(left, right);
	case LESS:
		return left < right;
	case AT_MOST:
		return left <= right;
	case GREATER:
		return left > right;
	case AT_LEAST:
		return left >= right;
	case EQUAL:
		return left == right;
	case UNEQUAL:
		return left != right;
	default:
		return MIN(left, right);
	}
}

double expression_evaluate(const struct expression *expression, const double *operands)
{
	/* Slot 0 stays unused, so that `top` always points into the array. */
	double stack[STACK_SIZE] = { 0 };
	double *top = stack;

	for (guint i = 0; i < expression->postfix->len; i++) {
		const struct instruction *next =
			&g_array_index(expression->postfix, struct instruction, i);

		if (next->operation == PUSH_NUMBER) {
			*++top = next->number;
		} else if (next->operation == PUSH_OPERAND) {
			*++top = operands[next->operand];
		} else if (next->operation == NEGATE) {
			*top = 0 - *top;
		} else if (top > stack) {
			top--;
			*top = combine(next->operation, top[0], top[1]);
		}
	}
	return isfinite(*top) ? *top : NAN;
}
