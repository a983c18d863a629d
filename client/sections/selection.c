#include "client/sections/selection.h"

#include "client/base/name_list.h"
#include "client/sections/section.h"
#include "proto/message.h"
#include "proto/support/failure.h"

static void merge(struct metric_list *into, const struct metric_list *from)
{
	for (guint i = 0; i < from->names->len; i++)
		name_list_add(into->names, from->names->pdata[i]);
	for (guint i = 0; i < from->optional->len; i++)
		name_list_add(into->optional, from->optional->pdata[i]);
}

/* Adds a row for each metric that `written` stands for, and those metrics to `all`. */
static bool expand_row(const Acu__Row *written, GPtrArray *rows, struct metric_list *all,
		       const struct metric_scope *scope, GError **error)
{
	struct metric_list list;

	metric_list_init(&list);

	bool expanded = metric_list_add(&list, written->name, scope, error);
	bool is_optional = written->only_if_available || written->filter || written->n_options;
	guint own_count = list.names->len;

	for (size_t i = 0; i < written->n_options; i++)
		name_list_add(list.names, written->options[i]->name);
	for (guint i = 0; i < list.names->len; i++) {
		Acu__Row row = ACU__ROW__INIT;

		row.name = list.names->pdata[i];
		if (i >= own_count || g_str_equal(row.name, written->name))
			row.label = written->label;
		if (is_optional)
			name_list_add(list.optional, row.name);
		g_ptr_array_add(rows, message_copy(&row.base));
	}
	merge(all, &list);
	metric_list_finish(&list);
	return expanded;
}

static bool expand_rows(Acu__RowList *list, struct metric_list *all,
			const struct metric_scope *scope, GError **error)
{
	GPtrArray *rows = g_ptr_array_new();
	bool expanded = true;

	for (size_t i = 0; i < list->n_metrics; i++) {
		expanded = expanded && expand_row(list->metrics[i], rows, all, scope, error);
		message_free(list->metrics[i]);
	}
	free(list->metrics);
	list->n_metrics = rows->len;
	list->metrics = (Acu__Row **)g_ptr_array_free(rows, false);
	return expanded && (all->names->len <= METRIC_LIST_MAX ||
			    fail(error, "More than %d metrics were asked for.", METRIC_LIST_MAX));
}

static bool add_section(struct selection *selection, const Acu__Section *written,
			const struct metric_scope *scope, GError **error)
{
	Acu__Section *section = message_copy(&written->base);
	g_autoptr(GPtrArray) lists = section_row_lists(section);

	g_ptr_array_add(selection->sections, section);
	if (section->metrics)
		g_ptr_array_add(lists, section->metrics);
	for (guint i = 0; i < lists->len; i++)
		if (!expand_rows(lists->pdata[i], &selection->all, scope, error))
			return false;
	return true;
}

bool selection_make(struct selection *selection, const struct choice *choice,
		    const struct metric_scope *scope, GError **error)
{
	g_autoptr(GPtrArray) sections =
		choice_pick_sections(choice, scope->library->sections, error);

	selection->sections = g_ptr_array_new_with_free_func(message_free);
	selection->rules = sections && sections->len ? scope->library->rules : NULL;
	metric_list_init(&selection->named);
	metric_list_init(&selection->all);
	if (!sections ||
	    !metric_list_add_all(&selection->named, choice->metric_items, scope, error))
		return false;
	for (guint i = 0; i < sections->len; i++)
		if (!add_section(selection, sections->pdata[i], scope, error))
			return false;
	merge(&selection->all, &selection->named);
	return sections->len || selection->all.names->len ||
	       fail(error, "--metrics names no metric.");
}

void selection_finish(struct selection *selection)
{
	g_ptr_array_unref(selection->sections);
	metric_list_finish(&selection->named);
	metric_list_finish(&selection->all);
}
