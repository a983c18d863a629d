#include "client/cli/kernel_id.h"

#include "proto/filter/pattern.h"
#include "proto/message.h"
#include "proto/support/failure.h"

#define FORM "The form is CONTEXT:STREAM:[regex:]NAME:INVOCATION."

static bool read_id(const char *text, const char **at, const char *what, int64_t *id,
		    GError **error)
{
	const char *end = strchrnul(*at, ':');
	g_autofree char *field = g_strndup(*at, end - *at);

	*id = -1;
	if (*field && !g_ascii_string_to_signed(field, 10, 0, INT64_MAX, id, NULL))
		return fail(
			error,
			"--kernel-id '%s', position %td: the %s must be a number or empty. " FORM,
			text, *at - text + 1, what);
	if (!*end)
		return fail(error, "--kernel-id '%s', position %td: a ':' is missing. " FORM, text,
			    end - text + 1);
	*at = end + 1;
	return true;
}

/* The first colon that is not half of an inner "::", escaped or within brackets; else the end. */
static const char *find_separator(const char *text)
{
	for (int depth = 0; *text; text++) {
		if ((text[0] == '\\' && text[1]) || (text[0] == ':' && text[1] == ':' && text[2]))
			text++;
		else if (*text == ':' && depth <= 0)
			break;
		else
			depth += (*text == '(' || *text == '[') - (*text == ')' || *text == ']');
	}
	return text;
}

/* Every name has a letter; an invocation has them only in escapes such as \d. */
static bool starts_with_name_field(const char *text)
{
	const char *end = find_separator(text);

	for (; *end && text < end; text += *text == '\\' ? 2 : 1)
		if (g_ascii_isalpha(*text) || *text == '_')
			return true;
	return false;
}

Acu__KernelId *kernel_id_parse(const char *text, GError **error)
{
	Acu__KernelId id = ACU__KERNEL_ID__INIT;
	const char *name = text;

	if (!read_id(text, &name, "context", &id.context, error) ||
	    !read_id(text, &name, "stream", &id.stream, error))
		return NULL;

	/* An empty field where "regex" could stand may be written or left out. */
	if (name[0] == ':' && (name[1] == ':' || starts_with_name_field(name + 1)))
		name++;

	const char *expression = pattern_expression_of(name);
	const char *end = *name == ':' ? name : find_separator(expression ? expression : name);
	const char *invocation = *end ? end + 1 : end;
	const char *rest = find_separator(invocation);
	if (*rest && rest[1]) {
		failure_set(error,
			    "--kernel-id '%s', position %td: there is one field too many. " FORM,
			    text, rest - text + 1);
		return NULL;
	}

	g_autofree char *whole_name = g_strndup(name, end - name);
	g_autofree char *whole_invocation = g_strndup(invocation, rest - invocation);
	id.name = whole_name;
	id.invocation = whole_invocation;
	return message_copy(&id.base);
}
