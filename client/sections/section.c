#include "client/sections/section.h"

#include "client/base/name_list.h"
#include "proto/message.h"

static void add_item(GPtrArray *lists, const Acu__BodyItem *item)
{
	Acu__RowList *const kinds[] = { item->table, item->bar_chart, item->histogram_chart,
					item->line_chart };

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		if (kinds[i])
			g_ptr_array_add(lists, kinds[i]);
}

GPtrArray *section_row_lists(const Acu__Section *section)
{
	GPtrArray *lists = g_ptr_array_new();

	if (section->header)
		g_ptr_array_add(lists, section->header);
	for (size_t i = 0; i < section->n_body; i++)
		for (size_t j = 0; j < section->body[i]->n_items; j++)
			add_item(lists, section->body[i]->items[j]);
	return lists;
}

GPtrArray *section_code_tables(const Acu__Section *section)
{
	GPtrArray *tables = g_ptr_array_new();

	for (size_t i = 0; i < section->n_body; i++)
		for (size_t j = 0; j < section->body[i]->n_items; j++)
			if (section->body[i]->items[j]->code_table)
				g_ptr_array_add(tables, section->body[i]->items[j]->code_table);
	return tables;
}

bool section_is_in_set(const Acu__Section *section, const char *set)
{
	for (size_t i = 0; i < section->n_sets; i++)
		if (g_str_equal(section->sets[i]->identifier, set))
			return true;
	return false;
}

const char *section_title(const Acu__Section *section)
{
	return *section->display_name ? section->display_name : section->identifier;
}

void section_add_names(const Acu__Section *section, GPtrArray *names)
{
	g_autoptr(GPtrArray) lists = section_row_lists(section);

	if (section->metrics)
		g_ptr_array_add(lists, section->metrics);
	for (guint i = 0; i < lists->len; i++) {
		const Acu__RowList *list = lists->pdata[i];

		for (size_t j = 0; j < list->n_metrics; j++)
			name_list_add(names, list->metrics[j]->name);
	}
}

Acu__Row *section_append_row(Acu__RowList *list, const Acu__Row *row)
{
	list->metrics = g_renew(Acu__Row *, list->metrics, list->n_metrics + 1);
	return list->metrics[list->n_metrics++] = message_copy(&row->base);
}

void section_add_hidden_row(Acu__Section *section, char *name)
{
	Acu__RowList empty = ACU__ROW_LIST__INIT;
	Acu__Row row = ACU__ROW__INIT;

	if (!section->metrics)
		section->metrics = message_copy(&empty.base);
	row.name = name;
	row.only_if_available = true;
	section_append_row(section->metrics, &row);
}
