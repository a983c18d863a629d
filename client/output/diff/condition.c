#include "client/output/diff/condition.h"

#include <math.h>

#include "proto/support/failure.h"

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_."
/* A change of exactly the bound, such as 1.05 against 1, must not turn on binary rounding. */
#define RELATIVE_TOLERANCE 1e-12

static const char *skip_blanks(const char *at)
{
	return at + strspn(at, " \t");
}

static bool refuse(const char *text, const char *at, const char *cause, GError **error)
{
	return fail(error, "--fail-if '%s', at character %td: %s.", text, at - text + 1, cause);
}

static bool parse_bound(struct condition *condition, const char *at, GError **error)
{
	const char *text = condition->text;
	char *end;

	if (*at != '+' && *at != '-')
		return refuse(text, at, "expected a change with its sign, such as +5% or -1000",
			      error);
	condition->bound = g_ascii_strtod(at, &end);
	if (end == at || strspn(at, G_CSET_DIGITS "+-.eE") < (size_t)(end - at))
		return refuse(text, at + 1, "expected a decimal number", error);
	if (!isfinite(condition->bound))
		return refuse(text, at + 1, "the number is too large", error);
	at = skip_blanks(end);
	condition->is_relative = *at == '%';
	at = skip_blanks(at + condition->is_relative);
	return !*at || refuse(text, at,
			      condition->is_relative
				      ? "expected the end; give each condition its own --fail-if"
				      : "expected % or the end; the number is in the metric's unit",
			      error);
}

bool condition_parse(struct condition *condition, const char *text, GError **error)
{
	const char *at = skip_blanks(text);
	size_t length = strspn(at, NAME_CHARACTERS);

	*condition = (struct condition){ .text = text, .metric = g_strndup(at, length) };
	if (!length)
		return refuse(text, at, "expected a metric's name", error);
	at = skip_blanks(at + length);
	if (*at != '>' && *at != '<')
		return refuse(text, at,
			      *at ? "expected >, >=, < or <="
				  : "expected >, >=, < or <=; a shell needs quotes around them",
			      error);
	condition->is_upper_bound = *at++ == '>';
	condition->includes_bound = *at == '=';
	return parse_bound(condition, skip_blanks(at + condition->includes_bound), error);
}

void condition_finish(struct condition *condition)
{
	g_free(condition->metric);
}

bool condition_holds(const struct condition *condition, const struct change *change)
{
	double amount = condition->is_relative ? change->percent : change->difference;

	if (fabs(amount - condition->bound) <= RELATIVE_TOLERANCE * fabs(condition->bound))
		return condition->includes_bound;
	return (amount > condition->bound) == condition->is_upper_bound;
}
