#include "client/cli/filter_options.h"

#include <math.h>

#include "client/base/name_list.h"
#include "client/cli/kernel_id.h"
#include "client/cli/range_expression.h"
#include "proto/filter/launch_filter.h"
#include "proto/message.h"
#include "proto/support/failure.h"

#define SECONDS_MAX 1e6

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
			return fail(error, "%s '%s', %s.", option, (char *)texts->pdata[i],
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
	    !read_ranges("--hgtx-include", options->range_includes, includes, error) ||
	    !read_ranges("--hgtx-exclude", options->range_excludes, excludes, error) ||
	    !seconds_from_option("--time-budget", options->time_budget, &rules.time_budget_ms,
				 error) ||
	    (options->kernel_id && !(rules.kernel_id = kernel_id_parse(options->kernel_id, error))))
		return NULL;
	rules.n_devices = devices->len;
	rules.devices = (uint32_t *)devices->data;
	rules.name_base = options->kernel_name_base;
	rules.kernel_name = (char *)(options->kernel_name ? options->kernel_name : "");
	rules.n_includes = includes->len;
	rules.includes = (Acu__RangeExpression **)includes->pdata;
	rules.n_excludes = excludes->len;
	rules.excludes = (Acu__RangeExpression **)excludes->pdata;
	rules.ranges_cover_process = options->range_scope == RANGE_SCOPE_PROCESS;
	rules.skip_before_match = options->launch_skip_before_match;
	rules.skip = options->launch_skip;
	rules.count = options->launch_count;
	rules.samples_per_kernel = options->samples_per_kernel;

	Acu__Filter *copy = check_expressions(&rules, error) ? message_copy(&rules.base) : NULL;
	message_free(rules.kernel_id);
	return copy;
}
