#include "client/cli/range_expression.h"

#include "proto/filter/pattern.h"
#include "proto/filter/range_match.h"
#include "proto/message.h"
#include "proto/support/failure.h"

#define SPECIAL "\\@,/[]*+"

struct parser {
	const char *text;
	const char *at;
	Acu__RangeExpression expression;
	Acu__RangeTerm terms[RANGE_TERMS_MAX];
	Acu__RangeTerm *pointers[RANGE_TERMS_MAX];
	GStringChunk *names;
	GError **error;
};

static bool reject(struct parser *parser, const char *cause)
{
	return fail(parser->error, "position %td: %s", parser->at - parser->text + 1, cause);
}

static bool accept(struct parser *parser, char symbol)
{
	if (*parser->at != symbol)
		return false;
	parser->at++;
	return true;
}

/* It keeps its backslashes, and its brackets hide the characters that part names. */
static char *read_regular_name(struct parser *parser)
{
	const char *start = parser->at;

	for (int depth = 0; *parser->at && (depth > 0 || !strchr("@,/]", *parser->at));
	     parser->at++)
		if (parser->at[0] == '\\' && parser->at[1])
			parser->at++;
		else
			depth += (strchr("([{", *parser->at) != NULL) -
				 (strchr(")]}", *parser->at) != NULL);
	return g_string_chunk_insert_len(parser->names, start, parser->at - start);
}

static bool check_regular_name(struct parser *parser, const char *name)
{
	char cause[PATTERN_ERROR_BYTES];
	struct pattern *pattern =
		parser->expression.is_regular ? pattern_compile(name, true, cause) : NULL;

	pattern_destroy(pattern);
	return pattern || !parser->expression.is_regular ||
	       fail(parser->error, "the regular expression '%s' is malformed: %s", name, cause);
}

/* In a regular expression, a bracket that is closed within its name is a class of characters. */
static bool accept_bottom(struct parser *parser)
{
	const char *at = parser->at;

	if (!parser->expression.is_regular || *at != '[')
		return accept(parser, '[');
	parser->at++;
	read_regular_name(parser);

	bool is_class = *parser->at == ']';
	parser->at = at + !is_class;
	return !is_class;
}

static char *read_name(struct parser *parser)
{
	if (parser->expression.is_regular)
		return read_regular_name(parser);

	g_autoptr(GString) name = g_string_new(NULL);
	for (; *parser->at; parser->at++) {
		if (parser->at[0] == '\\' && parser->at[1])
			parser->at++;
		else if (strchr(SPECIAL, *parser->at))
			break;
		g_string_append_c(name, *parser->at);
	}
	return g_string_chunk_insert(parser->names, name->str);
}

static bool read_term(struct parser *parser)
{
	size_t index = parser->expression.n_terms;

	if (index == RANGE_TERMS_MAX)
		return reject(parser, "there are more than " STRINGIFY(RANGE_TERMS_MAX) " names");

	Acu__RangeTerm *term = parser->pointers[index] = &parser->terms[index];
	acu__range_term__init(term);
	parser->expression.n_terms++;
	if (accept(parser, '*'))
		term->kind = ACU__RANGE_TERM__KIND__ANY_NUMBER;
	else if (accept(parser, '+'))
		term->kind = ACU__RANGE_TERM__KIND__ANY_ONE;
	else if (!*(term->name = read_name(parser)))
		return reject(parser, "expected a range's name");
	return check_regular_name(parser, term->name);
}

static bool reject_leftover(struct parser *parser)
{
	switch (*parser->at) {
	case '@':
		return reject(parser, "an expression has one domain, at its start");
	case ',':
	case '/':
		return reject(
			parser,
			"',' (start/end ranges) cannot be mixed with '/', '[' or ']' (push/pop)");
	case '\\':
		return reject(parser,
			      "a backslash must be followed by the character that it escapes");
	default:
		return reject(parser,
			      "inside a name, any of @ , / [ ] * + needs a backslash before it");
	}
}

static bool read_terms(struct parser *parser)
{
	Acu__RangeExpression *expression = &parser->expression;
	const char *first = parser->at;

	if (!read_term(parser))
		return false;
	expression->is_stack = expression->at_bottom || *parser->at == '/' || *parser->at == ']';
	while (accept(parser, expression->is_stack ? '/' : ',')) {
		/* A final slash only says that the range is a pushed one. */
		if (expression->is_stack && (!*parser->at || *parser->at == ']'))
			break;
		if (!read_term(parser))
			return false;
	}
	expression->at_top = expression->is_stack && accept(parser, ']');
	if (*parser->at)
		return reject_leftover(parser);

	parser->at = first;
	for (size_t i = 0; !expression->is_stack && i < expression->n_terms; i++)
		if (expression->terms[i]->kind != ACU__RANGE_TERM__KIND__NAME)
			return reject(
				parser,
				"'*' and '+' stand only between the slashes of push/pop ranges");
	return true;
}

Acu__RangeExpression *range_expression_parse(const char *text, GError **error)
{
	g_autoptr(GStringChunk) names = g_string_chunk_new(strlen(text) + 1);
	struct parser parser = { text, text, ACU__RANGE_EXPRESSION__INIT, .names = names,
				 .error = error };
	const char *start = pattern_expression_of(text) ? pattern_expression_of(text) : text;

	parser.expression.is_regular = start != text;
	parser.at = start;

	char *domain = read_name(&parser);
	if (accept(&parser, '@'))
		parser.expression.domain = domain;
	else
		parser.at = start;
	parser.expression.text = (char *)text;
	parser.expression.terms = parser.pointers;
	parser.expression.at_bottom = accept_bottom(&parser);
	return check_regular_name(&parser, parser.expression.domain) && read_terms(&parser)
		       ? message_copy(&parser.expression.base)
		       : NULL;
}

static void append_escaped(GString *text, const char *name)
{
	if (pattern_expression_of(name))
		g_string_append_c(text, '\\');
	for (; *name; name++) {
		if (strchr(SPECIAL, *name))
			g_string_append_c(text, '\\');
		g_string_append_c(text, *name);
	}
}

char *range_expression_for(const Acu__Range *range)
{
	GString *text = g_string_new(NULL);

	append_escaped(text, range->domain);
	g_string_append(text, *range->domain ? "@" : "");
	append_escaped(text, range->name);
	return g_string_free(g_string_append(text, range->is_pushed ? "/" : ""), false);
}
