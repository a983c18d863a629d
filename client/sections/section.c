#include "client/sections/section.h"

GPtrArray *section_row_lists(const Acu__Section *section)
{
	GPtrArray *lists = g_ptr_array_new();

	if (section->header)
		g_ptr_array_add(lists, section->header);
	for (size_t i = 0; i < section->n_body; i++)
		for (size_t j = 0; j < section->body[i]->n_items; j++)
			if (section->body[i]->items[j]->table)
				g_ptr_array_add(lists, section->body[i]->items[j]->table);
	return lists;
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
