#include "client/sections/selection.h"

#include "client/sections/section.h"
#include "proto/support/failure.h"

static void add_once(GPtrArray *names, const char *name)
{
	if (*name && !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
		g_ptr_array_add(names, g_strdup(name));
}

static void add_section(struct selection *selection, Acu__Section *section)
{
	g_autoptr(GPtrArray) lists = section_row_lists(section);

	g_ptr_array_add(selection->sections, section);
	for (guint i = 0; i < lists->len; i++) {
		const Acu__RowList *list = lists->pdata[i];

		for (size_t j = 0; j < list->n_metrics; j++)
			add_once(selection->metrics, list->metrics[j]->name);
	}
}

bool selection_make(struct selection *selection, const struct options *options,
		    const struct section_library *library, GError **error)
{
	selection->sections = g_ptr_array_new();
	selection->named_metrics = g_ptr_array_new_with_free_func(g_free);
	selection->metrics = g_ptr_array_new_with_free_func(g_free);

	if (options->metrics->len) {
		g_auto(GStrv) names =
			g_strsplit(options->metrics->pdata[options->metrics->len - 1], ",", -1);

		for (char **name = names; *name; name++) {
			add_once(selection->named_metrics, g_strstrip(*name));
			add_once(selection->metrics, *name);
		}
		return selection->metrics->len || fail(error, "--metrics names no metric.");
	}
	for (guint i = 0; i < library->sections->len; i++) {
		const struct section_file *file = library->sections->pdata[i];

		if (section_is_in_set(file->section, "default"))
			add_section(selection, file->section);
	}
	return true;
}

void selection_finish(struct selection *selection)
{
	g_ptr_array_unref(selection->sections);
	g_ptr_array_unref(selection->named_metrics);
	g_ptr_array_unref(selection->metrics);
}
