#include "client/sections/metric_list.h"

#include "client/base/name_list.h"
#include "client/base/notice.h"
#include "client/sections/section.h"
#include "proto/filter/pattern.h"
#include "proto/message.h"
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

static GPtrArray *native_names(const struct metric_scope *scope)
{
	Acu__CatalogueQuery query = ACU__CATALOGUE_QUERY__INIT;
	GPtrArray *names = name_list_create();

	query.with_native = true;

	auto_message Acu__Catalogue *catalogue =
		section_library_ask(&query, scope->library, scope->chip, NULL);
	for (size_t i = 0; catalogue && i < catalogue->n_columns; i++)
		g_ptr_array_add(names, g_strdup(catalogue->columns[i]->name));
	return names;
}

static bool add_matches(struct metric_list *list, const char *expression,
			const struct metric_scope *scope, GError **error)
{
	g_autoptr(GPtrArray) known =
		scope->candidates ? NULL : section_library_names(scope->library);
	int count = name_list_add_matches(list->names, expression, false,
					  known ? known : scope->candidates, error);

	if (!count && known) {
		g_autoptr(GPtrArray) native = native_names(scope);

		count = name_list_add_matches(list->names, expression, false, native, error);
	}
	if (!count)
		notice(NOTICE_WARNING, "No metric matches the regular expression '%s'.",
		       expression);
	return count >= 0;
}

static void add_breakdown(struct metric_list *list, const char *name,
			  const struct metric_scope *scope)
{
	g_autoptr(GPtrArray) parts = name_list_create();

	if (!definitions_add_breakdown(&scope->library->definitions, name, parts))
		notice(NOTICE_WARNING, "No breakdown is defined for %s; only throughputs have one.",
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

bool metric_list_add_all(struct metric_list *list, const GPtrArray *items,
			 const struct metric_scope *scope, GError **error)
{
	for (guint i = 0; i < items->len; i++)
		if (!metric_list_add(list, items->pdata[i], scope, error))
			return false;
	return true;
}
