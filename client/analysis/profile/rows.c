#include "client/analysis/profile/rows.h"

#include "client/sections/section.h"

#define NAMED_METRICS_TITLE "Command line profiler metrics"
/* With more rows missing for one reason, they are counted instead of named. */
#define NAMED_ABSENCES_MAX 6

struct metric_value launch_time(const struct kernel_view *view)
{
	if (view->kernel->undisturbed_ns)
		return (struct metric_value){ DURATION_METRIC, "nsecond",
					      .value = (double)view->kernel->undisturbed_ns };
	return kernel_value(view, DURATION_METRIC);
}

static void group_clear(void *data)
{
	g_array_unref(((struct page_group *)data)->rows);
}

static GArray *add_group(GArray *groups, const char *title, const char *subtitle)
{
	struct page_group group = { title, subtitle,
				    g_array_new(false, false, sizeof(struct page_row)), NULL };

	g_array_append_val(groups, group);
	return group.rows;
}

static void add_row(GArray *rows, const char *label, struct metric_value value)
{
	struct page_row row = { *label ? label : value.name, value };

	g_array_append_val(rows, row);
}

/* A metric that the chip lacks may have been left out of the report. */
static void add_named_row(GArray *rows, const struct kernel_view *view, const char *label,
			  const char *name)
{
	struct metric_value value = kernel_value(view, name);

	if (value.name)
		add_row(rows, label, value);
}

static void add_section(GArray *groups, const struct kernel_view *view, const Acu__Section *section)
{
	g_autoptr(GPtrArray) lists = section_row_lists(section);
	g_autoptr(GPtrArray) code_tables = section_code_tables(section);
	guint first = groups->len;

	if (!lists->len && code_tables->len)
		add_group(groups, section_title(section), "");
	for (guint i = 0; i < lists->len; i++) {
		const Acu__RowList *list = lists->pdata[i];
		GArray *rows = add_group(groups, section_title(section), list->label);

		for (size_t j = 0; j < list->n_metrics; j++)
			add_named_row(rows, view, list->metrics[j]->label, list->metrics[j]->name);
	}
	if (groups->len > first)
		g_array_index(groups, struct page_group, first).section = section;
}

static void add_names(GArray *rows, const struct kernel_view *view,
		      const struct page_layout *layout)
{
	for (guint i = 0; i < layout->metrics->len; i++) {
		const char *name = layout->metrics->pdata[i];
		const char *column =
			layout->other_names ? g_hash_table_lookup(layout->other_names, name) : NULL;
		struct metric_value value = kernel_value(view, column ? column : name);

		if (column)
			value.name = name;
		if (value.name)
			add_row(rows, "", value);
	}
}

static int compare_labels(const void *a, const void *b)
{
	return strcmp(((const struct page_row *)a)->label, ((const struct page_row *)b)->label);
}

static void add_raw(GArray *groups, const struct kernel_view *view,
		    const struct page_layout *layout)
{
	const struct report_device *device = view->device;
	GArray *rows = add_group(groups, NULL, "");

	if (layout->is_narrowed) {
		add_names(rows, view, layout);
	} else {
		for (guint i = 0; i < layout->columns->len; i++)
			add_row(rows, "",
				kernel_value_at(view, g_array_index(layout->columns, guint, i)));
		for (guint i = 0; layout->has_attributes && i < device->attributes->len; i++)
			add_row(rows, "",
				g_array_index(device->attributes, struct metric_value, i));
	}
	if (layout->is_narrowed || layout->has_attributes)
		g_array_sort(rows, compare_labels);
}

GArray *page_groups(const struct kernel_view *view, const struct page_layout *layout)
{
	GArray *groups = g_array_new(false, false, sizeof(struct page_group));

	g_array_set_clear_func(groups, group_clear);
	/* A report whose first record is damaged has lost its sections, but not its values. */
	if (layout->page == PAGE_RAW || (!view->session->n_sections && !layout->metrics->len)) {
		add_raw(groups, view, layout);
		return groups;
	}
	for (guint i = 0; i < layout->sections->len; i++)
		add_section(groups, view, layout->sections->pdata[i]);
	if (layout->metrics->len)
		add_names(add_group(groups, NAMED_METRICS_TITLE, ""), view, layout);
	return groups;
}

static void append_labels(GString *text, const struct page_row *rows, size_t count,
			  const char *reason)
{
	g_autoptr(GPtrArray) labels = g_ptr_array_new();

	for (size_t i = 0; i < count; i++)
		if (!g_strcmp0(rows[i].value.absence, reason))
			g_ptr_array_add(labels, (char *)rows[i].label);
	if (labels->len > 1 && labels->len == count)
		g_string_append(text, "all rows");
	else if (labels->len > NAMED_ABSENCES_MAX)
		g_string_append_printf(text, "%u rows", labels->len);
	else
		for (guint i = 0; i < labels->len; i++)
			g_string_append(g_string_append(text, i ? ", " : ""), labels->pdata[i]);
}

char *page_describe_absent_rows(const struct page_row *rows, size_t count)
{
	g_autoptr(GHashTable) reasons = g_hash_table_new(g_str_hash, g_str_equal);
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < count; i++) {
		const char *reason = rows[i].value.absence;

		if (!reason || rows[i].value.text || !g_hash_table_add(reasons, (char *)reason))
			continue;
		append_labels(g_string_append(text, text->len ? "; " : ""), rows, count, reason);
		g_string_append_printf(text, " (%s)", reason);
	}
	return g_string_free(text, !text->len);
}
