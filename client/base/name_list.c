#include "client/base/name_list.h"

#include "proto/filter/pattern.h"
#include "proto/support/failure.h"
#include "proto/text/nearest.h"

GPtrArray *name_list_create(void)
{
	return g_ptr_array_new_with_free_func(g_free);
}

bool name_list_has(const GPtrArray *list, const char *name)
{
	return g_ptr_array_find_with_equal_func((GPtrArray *)list, name, g_str_equal, NULL);
}

void name_list_add(GPtrArray *list, const char *name)
{
	if (*name && !name_list_has(list, name))
		g_ptr_array_add(list, g_strdup(name));
}

static size_t item_length(const char *item)
{
	bool is_expression = pattern_expression_of(item) != NULL;
	size_t length = 0;

	for (int depth = 0; item[length] && (depth > 0 || !strchr(",\n", item[length])); length++) {
		if (!is_expression)
			continue;
		if (item[length] == '\\' && item[length + 1])
			length++;
		else
			depth += (strchr("([{", item[length]) != NULL) -
				 (strchr(")]}", item[length]) != NULL);
	}
	return length;
}

GPtrArray *name_list_split(const char *text)
{
	GPtrArray *list = name_list_create();

	while (*(text += strspn(text, ", \t\r\n"))) {
		size_t length = item_length(text);
		g_autofree char *item = g_strndup(text, length);

		name_list_add(list, g_strstrip(item));
		text += length;
	}
	return list;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void name_list_sort(GPtrArray *list)
{
	g_ptr_array_sort(list, compare_names);
}

char *name_list_join(const GPtrArray *list, const char *separator)
{
	GString *joined = g_string_new(NULL);

	for (guint i = 0; i < list->len; i++)
		g_string_append(g_string_append(joined, i ? separator : ""), list->pdata[i]);
	return g_string_free(joined, false);
}

int name_list_add_matches(GPtrArray *list, const char *expression, bool whole,
			  const GPtrArray *candidates, GError **error)
{
	char cause[PATTERN_ERROR_BYTES];
	struct pattern *pattern = pattern_compile(expression, whole, cause);
	int count = 0;

	if (!pattern) {
		failure_set(error, "The regular expression '%s' is malformed: %s.", expression,
			    cause);
		return -1;
	}
	for (guint i = 0; i < candidates->len && count >= 0; i++) {
		enum pattern_result result = pattern_match(pattern, candidates->pdata[i]);

		if (result == PATTERN_TOO_COSTLY) {
			failure_set(
				error,
				"The regular expression '%s' takes more than %d steps on one name.",
				expression, PATTERN_MATCH_LIMIT);
			count = -1;
		} else if (result == PATTERN_MATCHES) {
			name_list_add(list, candidates->pdata[i]);
			count++;
		}
	}
	pattern_destroy(pattern);
	return count;
}

const char *name_list_nearest(const GPtrArray *list, const char *name)
{
	struct nearest nearest;

	nearest_init(&nearest, name);
	for (guint i = 0; i < list->len; i++)
		nearest_offer(&nearest, list->pdata[i]);
	return nearest.best;
}
