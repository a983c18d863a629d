#include "client/pages/rows.h"

#include "client/sections/section.h"

#define NAMED_METRICS_TITLE "Command line profiler metrics"

static void group_clear(void *data)
{
	g_array_unref(((struct page_group *)data)->rows);
}

static GArray *add_group(GArray *groups, const char *title, const char *subtitle)
{
	struct page_group group = { title, subtitle,
				    g_array_new(false, false, sizeof(struct page_row)) };

	g_array_append_val(groups, group);
	return group.rows;
}

static void add_row(GArray *rows, const char *label, struct metric_value value)
{
	struct page_row row = { *label ? label : value.name, value };

	g_array_append_val(rows, row);
}

static bool has_any_row(const struct kernel_view *view, const GPtrArray *lists)
{
	for (guint i = 0; i < lists->len; i++) {
		const Acu__RowList *list = lists->pdata[i];

		for (size_t j = 0; j < list->n_metrics; j++)
			if (device_has_metric(view->device, list->metrics[j]->name))
				return true;
	}
	return false;
}

static void add_section(GArray *groups, const struct kernel_view *view, const Acu__Section *section)
{
	g_autoptr(GPtrArray) lists = section_row_lists(section);

	if (section->only_if_available && !has_any_row(view, lists))
		return;
	for (guint i = 0; i < lists->len; i++) {
		const Acu__RowList *list = lists->pdata[i];
		GArray *rows = add_group(groups, section_title(section), list->label);

		for (size_t j = 0; j < list->n_metrics; j++)
			add_row(rows, list->metrics[j]->label,
				kernel_value(view, list->metrics[j]->name));
	}
}

static void add_details(GArray *groups, const struct kernel_view *view)
{
	const Acu__Session *session = view->session;

	for (size_t i = 0; i < session->n_sections; i++)
		add_section(groups, view, session->sections[i]);
	if (!session->n_metrics)
		return;

	GArray *rows = add_group(groups, NAMED_METRICS_TITLE, "");
	for (size_t i = 0; i < session->n_metrics; i++)
		add_row(rows, "", kernel_value(view, session->metrics[i]));
}

static int compare_labels(const void *a, const void *b)
{
	return strcmp(((const struct page_row *)a)->label, ((const struct page_row *)b)->label);
}

static void add_raw(GArray *groups, const struct kernel_view *view)
{
	const struct report_device *device = view->device;
	GArray *rows = add_group(groups, NULL, "");

	for (size_t i = 0; i < device->record->n_columns; i++)
		add_row(rows, "", kernel_value_at(view, i));
	for (guint i = 0; i < device->attributes->len; i++)
		add_row(rows, "", g_array_index(device->attributes, struct metric_value, i));
	g_array_sort(rows, compare_labels);
}

GArray *page_groups(const struct kernel_view *view, enum page page)
{
	GArray *groups = g_array_new(false, false, sizeof(struct page_group));

	g_array_set_clear_func(groups, group_clear);
	if (page != PAGE_RAW)
		add_details(groups, view);
	/* A report whose first record is damaged has lost its sections, but not its values. */
	if (!groups->len && (page == PAGE_RAW || !view->session->n_sections))
		add_raw(groups, view);
	return groups;
}
