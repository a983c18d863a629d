#include "proto/expression.h"

#include <math.h>

#include "proto/support/failure.h"

/* Each level of nesting can leave a sum, a product and a max() or min() unfinished. */
#define STACK_SIZE (3 * (EXPRESSION_MAX_DEPTH + 2))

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
static bool parse_sum(struct parser *parser);

static bool parse_arguments(struct parser *parser, enum operation fold)
{
	if (!parse_sum(parser))
		return false;
	while (accept(parser, ','))
		if (!parse_sum(parser) || !emit_operation(parser, fold))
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
		parsed = parse_sum(parser) &&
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

static bool parse_product(struct parser *parser)
{
	if (!parse_factor(parser))
		return false;
	while (peek(parser) == '*' || peek(parser) == '/') {
		enum operation operation = *parser->at++ == '*' ? MULTIPLY : DIVIDE;

		if (!parse_factor(parser) || !emit_operation(parser, operation))
			return false;
	}
	return true;
}

static bool parse_sum(struct parser *parser)
{
	if (!parse_product(parser))
		return false;
	while (peek(parser) == '+' || peek(parser) == '-') {
		enum operation operation = *parser->at++ == '+' ? ADD : SUBTRACT;

		if (!parse_product(parser) || !emit_operation(parser, operation))
			return false;
	}
	return true;
}
/* NOLINTEND(misc-no-recursion) */

struct expression *expression_parse(const char *text, GError **error)
{
	if (strlen(text) > EXPRESSION_MAX_BYTES) {
		failure_set(error, "longer than %d bytes", EXPRESSION_MAX_BYTES);
		return NULL;
	}

	struct expression *expression = g_new(struct expression, 1);
	expression->postfix = g_array_new(false, false, sizeof(struct instruction));
	expression->operands = g_ptr_array_new_with_free_func(g_free);

	struct parser parser = { .text = text, .at = text, .out = expression, .error = error };
	if (parse_sum(&parser) && (!peek(&parser) || reject(&parser, "expected an operator")))
		return expression;
	expression_destroy(expression);
	return NULL;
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
