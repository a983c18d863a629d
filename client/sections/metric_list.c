#include "client/sections/metric_list.h"

#include "client/base/name_list.h"
#include "client/base/notice.h"
#include "client/sections/section.h"
#include "proto/filter/pattern.h"
#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/support/failure.h"
#include "proto/text/nearest.h"

#define GROUP_PREFIX "group:"

void metric_list_init(struct metric_list *list)
{
	*list = (struct metric_list){ name_list_create(), name_list_create() };
}

void metric_list_finish(struct metric_list *list)
{
	g_ptr_array_unref(list->names);
	g_ptr_array_unref(list->optional);
}

/* Adds the names with which acud answers the query, if it does. */
static void add_native_names(GPtrArray *names, Acu__CatalogueQuery *query,
			     const struct metric_scope *scope)
{
	auto_message Acu__Catalogue *catalogue =
		section_library_ask(query, scope->library, scope->chip, NULL);

	for (size_t i = 0; catalogue && i < catalogue->n_columns; i++)
		g_ptr_array_add(names, g_strdup(catalogue->columns[i]->name));
}

static bool add_matches(struct metric_list *list, const char *expression,
			const struct metric_scope *scope, GError **error)
{
	g_autoptr(GPtrArray) known =
		scope->candidates ? NULL : section_library_names(scope->library);
	int count = name_list_add_matches(list->names, expression, false,
					  known ? known : scope->candidates, error);

	if (!count && known) {
		g_autoptr(GPtrArray) native = name_list_create();
		Acu__CatalogueQuery query = ACU__CATALOGUE_QUERY__INIT;

		query.with_native = true;
		add_native_names(native, &query, scope);

		count = name_list_add_matches(list->names, expression, false, native, error);
	}
	if (!count)
		notice_about_metrics("No metric matches the regular expression '%s'.", expression);
	return count >= 0;
}

static void add_breakdown(struct metric_list *list, const char *name,
			  const struct metric_scope *scope)
{
	g_autoptr(GPtrArray) parts = name_list_create();

	if (!definitions_add_breakdown(&scope->library->definitions, name, parts))
		notice_about_metrics("No breakdown is defined for %s; only throughputs have one.",
				     name);
	for (guint i = 0; i < parts->len; i++) {
		name_list_add(list->names, parts->pdata[i]);
		name_list_add(list->optional, parts->pdata[i]);
	}
}

static bool add_ungrouped(struct metric_list *list, const char *item,
			  const struct metric_scope *scope, GError **error)
{
	if (pattern_expression_of(item))
		return add_matches(list, pattern_expression_of(item), scope, error);
	if (g_str_has_prefix(item, BREAKDOWN_PREFIX))
		add_breakdown(list, item + strlen(BREAKDOWN_PREFIX), scope);
	else
		name_list_add(list->names, item);
	return list->names->len <= METRIC_LIST_MAX ||
	       fail(error, "More than %d metrics were asked for.", METRIC_LIST_MAX);
}

static bool add_group(struct metric_list *list, const char *group, const struct metric_scope *scope,
		      GError **error)
{
	const GPtrArray *sections = scope->library->sections;
	g_autoptr(GPtrArray) items = name_list_create();
	struct nearest nearest;

	nearest_init(&nearest, group);
	for (guint i = 0; i < sections->len; i++) {
		const Acu__Section *section = sections->pdata[i];

		nearest_offer(&nearest, *section->group ? section->group : section->identifier);
		if (*group &&
		    (g_str_equal(section->group, group) || g_str_equal(section->identifier, group)))
			section_add_names(section, items);
	}
	if (!items->len)
		notice(NOTICE_WARNING, "There is no group '%s'%s%s.", group,
		       nearest.best ? "; the nearest is " : "", nearest.best ? nearest.best : "");

	/* Groups within groups are left out, so that none can contain itself. */
	for (guint i = 0; i < items->len; i++)
		if (!g_str_has_prefix(items->pdata[i], GROUP_PREFIX) &&
		    !add_ungrouped(list, items->pdata[i], scope, error))
			return false;
	return true;
}

bool metric_list_add(struct metric_list *list, const char *item, const struct metric_scope *scope,
		     GError **error)
{
	if (g_str_has_prefix(item, GROUP_PREFIX))
		return add_group(list, item + strlen(GROUP_PREFIX), scope, error);
	return add_ungrouped(list, item, scope, error);
}

static bool may_be_stem(const char *name, const struct metric_scope *scope)
{
	const Acu__MetricDefinition *definition =
		g_hash_table_lookup(scope->library->definitions.by_name, name);

	if (scope->keeps_stems || strpbrk(name, ".:") ||
	    (scope->candidates && name_list_has(scope->candidates, name)))
		return false;
	return definition ? definition->n_suffix > 0
			  : strstr(name, "__") && !g_str_has_prefix(name, "launch__") &&
				    !g_str_has_prefix(name, ATTRIBUTE_PREFIX);
}

/* Some are defined only with their suffix, as the duration is. */
static void add_defined_names(GPtrArray *names, const char *stem, GHashTable *definitions)
{
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, definitions);
	for (void *name; g_hash_table_iter_next(&iterator, &name, NULL);)
		if (g_str_has_prefix(name, stem) && ((char *)name)[strlen(stem)] == '.')
			g_ptr_array_add(names, g_strdup(name));
}

/* The full names of those items that are stems: a report's, or else the definitions' and the
 * chip's. */
static GPtrArray *full_names_of(const GPtrArray *items, const struct metric_scope *scope)
{
	Acu__CatalogueQuery query = ACU__CATALOGUE_QUERY__INIT;
	g_autoptr(GPtrArray) native = g_ptr_array_new();

	if (scope->candidates)
		return g_ptr_array_ref((GPtrArray *)scope->candidates);

	GPtrArray *names = name_list_create();
	for (guint i = 0; i < items->len; i++) {
		const Acu__MetricDefinition *definition =
			g_hash_table_lookup(scope->library->definitions.by_name, items->pdata[i]);

		for (size_t j = 0; definition && j < definition->n_suffix; j++)
			g_ptr_array_add(names,
					g_strconcat(definition->name, definition->suffix[j], NULL));
		if (definition || !may_be_stem(items->pdata[i], scope))
			continue;
		g_ptr_array_add(native, items->pdata[i]);
		add_defined_names(names, items->pdata[i], scope->library->definitions.by_name);
	}
	query.n_names = native->len;
	query.names = (char **)native->pdata;

	if (native->len)
		add_native_names(names, &query, scope);
	return names;
}

/* A counter's and a ratio's own suffixes, or else a throughput's, or else all that it has. */
static bool add_roll_ups(struct metric_list *list, const char *stem, const GPtrArray *full_names)
{
	static const char *const suffixes[] = { "(avg|max|min|sum|max_rate|pct|ratio)",
						"(avg|max|min|sum)\\.pct_of_peak_sustained_elapsed",
						".+" };
	g_autofree char *escaped = g_regex_escape_string(stem, -1);
	int count = 0;

	for (size_t i = 0; !count && i < COUNT_OF(suffixes); i++) {
		g_autofree char *expression = g_strconcat(escaped, "\\.", suffixes[i], NULL);

		count = name_list_add_matches(list->names, expression, true, full_names, NULL);
	}
	return count > 0;
}

bool metric_list_add_all(struct metric_list *list, const GPtrArray *written,
			 const struct metric_scope *scope, GError **error)
{
	g_autoptr(GPtrArray) items = name_list_create();

	for (guint i = 0; i < written->len; i++) {
		const char *item = written->pdata[i];
		bool is_masked = strstr(item, "__") && !strpbrk(item, G_CSET_a_2_z) &&
				 !g_hash_table_contains(scope->library->definitions.by_name, item);

		g_ptr_array_add(items, is_masked ? g_ascii_strdown(item, -1) : g_strdup(item));
	}

	g_autoptr(GPtrArray) full_names = full_names_of(items, scope);
	for (guint i = 0; i < items->len; i++)
		if (!(may_be_stem(items->pdata[i], scope) &&
		      add_roll_ups(list, items->pdata[i], full_names)) &&
		    !metric_list_add(list, items->pdata[i], scope, error))
			return false;
	return true;
}
