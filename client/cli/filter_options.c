#include "client/cli/filter_options.h"

#include <glib.h>
#include <math.h>

#include "client/base/name_list.h"
#include "client/cli/range_expression.h"
#include "proto/filter/launch_filter.h"
#include "proto/filter/pattern.h"
#include "proto/message.h"
#include "proto/support/failure.h"

#define SECONDS_MAX 1e6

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

Acu__KernelId *filter_parse_kernel_id(const char *text, GError **error)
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

static bool read_devices(const char *list, GArray *indices, GError **error)
{
	g_autoptr(GPtrArray) items = name_list_split(list ? list : "");

	for (guint i = 0; i < items->len; i++) {
		guint64 index;

		if (!g_ascii_string_to_unsigned(items->pdata[i], 10, 0, UINT32_MAX, &index, NULL))
			return fail(error, "--devices takes numbers from 0 up, not '%s'.",
				    (char *)items->pdata[i]);
		g_array_append_vals(indices, &(uint32_t){ index }, 1);
	}
	return !list || indices->len || fail(error, "--devices names nothing.");
}

static bool read_ranges(const char *option, const GPtrArray *texts, GPtrArray *expressions,
			GError **error)
{
	for (guint i = 0; i < texts->len; i++) {
		g_autoptr(GError) why = NULL;
		Acu__RangeExpression *expression = range_expression_parse(texts->pdata[i], &why);

		if (!expression)
			return fail(error, "--%s '%s', %s.", option, (char *)texts->pdata[i],
				    why->message);
		g_ptr_array_add(expressions, expression);
	}
	return true;
}

bool seconds_from_option(const char *option, const char *text, uint64_t *milliseconds,
			 GError **error)
{
	char *end;

	if (!text)
		return true;

	double seconds = g_ascii_strtod(text, &end);
	if (*end || !(seconds > 0 && seconds <= SECONDS_MAX))
		return fail(error, "%s takes seconds, such as 2.5, up to %.0f, not '%s'.", option,
			    SECONDS_MAX, text);
	*milliseconds = (uint64_t)ceil(seconds * 1000);
	return true;
}

static bool check_expressions(const Acu__Filter *rules, GError **error)
{
	char cause[PATTERN_ERROR_BYTES];
	struct launch_filter filter;
	const char *malformed = launch_filter_init(&filter, rules, NULL, cause);

	launch_filter_finish(&filter);
	return !malformed ||
	       fail(error, "The regular expression of %s is malformed: %s.", malformed, cause);
}

Acu__Filter *filter_from_options(const struct options *options, GError **error)
{
	g_autoptr(GArray) devices = g_array_new(false, false, sizeof(uint32_t));
	g_autoptr(GPtrArray) includes = g_ptr_array_new_with_free_func(message_free);
	g_autoptr(GPtrArray) excludes = g_ptr_array_new_with_free_func(message_free);
	Acu__Filter rules = ACU__FILTER__INIT;

	if (!read_devices(options->devices, devices, error) ||
	    !read_ranges(options->include_option, options->range_includes, includes, error) ||
	    !read_ranges(options->exclude_option, options->range_excludes, excludes, error) ||
	    !seconds_from_option("--time-budget", options->time_budget, &rules.time_budget_ms,
				 error) ||
	    (options->kernel_id &&
	     !(rules.kernel_id = filter_parse_kernel_id(options->kernel_id, error))))
		return NULL;
	rules.n_devices = devices->len;
	rules.devices = (uint32_t *)devices->data;
	rules.name_base = options->kernel_name_base;
	rules.kernel_name = (char *)(options->kernel_name ? options->kernel_name : "");
	rules.operator_name = (char *)(options->operator_name ? options->operator_name : "");
	rules.module = (char *)(options->module ? options->module : "");
	rules.n_includes = includes->len;
	rules.includes = (Acu__RangeExpression **)includes->pdata;
	rules.n_excludes = excludes->len;
	rules.excludes = (Acu__RangeExpression **)excludes->pdata;
	rules.ranges_cover_process = options->ranges_cover_process;
	rules.skip_before_match = options->launch_skip_before_match;
	rules.skip = options->launch_skip;
	rules.count = options->launch_count;
	rules.samples_per_kernel = options->samples_per_kernel;

	Acu__Filter *copy = check_expressions(&rules, error) ? message_copy(&rules.base) : NULL;
	message_free(rules.kernel_id);
	return copy;
}
