#include "client/analysis/profile/import_filter.h"

#include "client/base/name_list.h"
#include "client/base/notice.h"
#include "client/sections/metric_list.h"
#include "client/sections/section.h"
#include "proto/support/failure.h"
#include "proto/text/nearest.h"

static void layout_destroy(void *data)
{
	struct page_layout *layout = data;

	g_ptr_array_unref(layout->sections);
	g_ptr_array_unref(layout->metrics);
	g_ptr_array_unref(layout->hidden);
	g_free(layout);
}

void import_filter_init(struct import_filter *import_filter)
{
	char unused[PATTERN_ERROR_BYTES];

	import_filter->layouts = g_hash_table_new_full(NULL, NULL, NULL, layout_destroy);
	import_filter->verdicts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	if (import_filter->rules->filter)
		launch_filter_init(&import_filter->filter, import_filter->rules->filter,
				   g_new0(struct filter_counts, 1), unused);
}

void import_filter_finish(struct import_filter *import_filter)
{
	g_hash_table_unref(import_filter->layouts);
	g_hash_table_unref(import_filter->verdicts);
	g_free(import_filter->filter.counts);
	launch_filter_finish(&import_filter->filter);
}

void import_filter_forget_report(struct import_filter *import_filter)
{
	g_hash_table_remove_all(import_filter->layouts);
	g_hash_table_remove_all(import_filter->verdicts);
}

static void tell_of_missing_ranges(struct import_filter *import_filter,
				   const Acu__Settings *recorded)
{
	const Acu__Filter *rules = import_filter->rules->filter;

	if (import_filter->has_told_of_ranges || (!rules->n_includes && !rules->n_excludes) ||
	    (recorded && recorded->track_ranges))
		return;
	notice(NOTICE_WARNING,
	       "A report was made without --hgtx, so none of its launches is in a range.");
	import_filter->has_told_of_ranges = true;
}

bool import_filter_admits(struct import_filter *import_filter, const struct kernel_view *view,
			  GError **error)
{
	const Acu__Filter *rules = import_filter->rules->filter;
	const Acu__Kernel *kernel = view->kernel;

	if (!rules)
		return true;
	tell_of_missing_ranges(import_filter, view->session->settings);

	Acu__NameVerdict *name = g_hash_table_lookup(import_filter->verdicts, view->function);
	if (!name) {
		name = g_new(Acu__NameVerdict, 1);
		g_hash_table_insert(import_filter->verdicts, (void *)view->function, name);
		if (!launch_filter_judge_name(&import_filter->filter, view->function, name))
			return fail(error,
				    "The regular expression takes more than %d steps on the name "
				    "%.60s.",
				    PATTERN_MATCH_LIMIT, view->function->name);
	}

	const struct launch_facts facts = {
		.name = name,
		.is_on_other_device = !launch_filter_has_device(rules, view->device->record->index),
		.by_ranges = launch_filter_judge_ranges(rules, kernel->ranges, kernel->n_ranges),
		.context = kernel->context,
		.stream = kernel->stream,
		.grid = kernel->n_grid == 3 ? kernel->grid : NULL,
		.block = kernel->n_block == 3 ? kernel->block : NULL,
	};
	return launch_filter_decide(&import_filter->filter, &facts) == VERDICT_ACCEPTED;
}

static GPtrArray *names_in_report(const struct report_device *device)
{
	GPtrArray *names = g_ptr_array_new();

	for (size_t i = 0; i < device->record->n_columns; i++)
		g_ptr_array_add(names, device->record->columns[i]->name);
	for (guint i = 0; i < device->attributes->len; i++)
		g_ptr_array_add(
			names,
			(char *)g_array_index(device->attributes, struct metric_value, i).name);
	name_list_sort(names);
	return names;
}

static void tell_of_missing(const struct metric_list *wanted, const GPtrArray *present)
{
	for (guint i = 0; i < wanted->names->len; i++) {
		const char *name = wanted->names->pdata[i];
		struct nearest nearest;

		if (name_list_has(present, name) || name_list_has(wanted->optional, name))
			continue;
		nearest_init(&nearest, name);
		for (guint j = 0; j < present->len; j++)
			nearest_offer(&nearest, present->pdata[j]);
		notice(NOTICE_WARNING, "Metric %s was not collected%s%s.", name,
		       nearest.best ? "; the nearest that was is " : "",
		       nearest.best ? nearest.best : "");
	}
}

static bool narrow(const struct import_filter *import_filter, const struct kernel_view *view,
		   struct page_layout *layout, GError **error)
{
	const struct import_criteria *rules = import_filter->rules;
	g_autoptr(GPtrArray) present = names_in_report(view->device);
	g_autoptr(GPtrArray) sections =
		choice_pick_sections(rules->choice, layout->sections, error);
	const struct metric_scope scope = { rules->library, present, NULL };
	struct metric_list wanted;

	if (!sections) {
		g_prefix_error(error, "In this report: ");
		return false;
	}
	metric_list_init(&wanted);

	bool narrowed = metric_list_add_all(&wanted, rules->choice->metric_items, &scope, error);
	if (narrowed && !import_filter->is_quiet)
		tell_of_missing(&wanted, present);
	g_ptr_array_unref(layout->metrics);
	layout->metrics = g_ptr_array_ref(wanted.names);
	g_ptr_array_unref(layout->sections);
	layout->sections = g_ptr_array_ref(sections);
	layout->is_narrowed = true;
	for (guint i = 0; layout->page == PAGE_RAW && i < sections->len; i++)
		section_add_names(sections->pdata[i], layout->metrics);
	metric_list_finish(&wanted);
	return narrowed;
}

static void hide_unavailable_sections(struct page_layout *layout,
				      const struct report_device *device)
{
	for (guint i = layout->sections->len; i-- > 0;) {
		const Acu__Section *section = layout->sections->pdata[i];
		g_autoptr(GPtrArray) names = name_list_create();
		bool is_shown = !section->only_if_available;

		section_add_names(section, names);
		for (guint j = 0; j < names->len; j++)
			is_shown |= device_has_metric(device, names->pdata[j]);
		if (is_shown)
			continue;
		section_add_names(section, layout->hidden);
		g_ptr_array_remove_index(layout->sections, i);
	}
}

const struct page_layout *import_filter_layout(struct import_filter *import_filter,
					       const struct kernel_view *view, GError **error)
{
	struct page_layout *layout =
		g_hash_table_lookup(import_filter->layouts, view->device->record);

	if (layout)
		return layout;
	layout = g_new(struct page_layout, 1);
	*layout = (struct page_layout){ import_filter->page, g_ptr_array_new(), g_ptr_array_new(),
					name_list_create(),
					.has_attributes = import_filter->has_attributes };
	g_hash_table_insert(import_filter->layouts, (void *)view->device->record, layout);
	for (size_t i = 0; i < view->session->n_sections; i++)
		g_ptr_array_add(layout->sections, view->session->sections[i]);
	for (size_t i = 0; i < view->session->n_metrics; i++)
		g_ptr_array_add(layout->metrics, view->session->metrics[i]);
	if (import_filter->rules->choice && !narrow(import_filter, view, layout, error))
		return NULL;
	hide_unavailable_sections(layout, view->device);
	return layout;
}
