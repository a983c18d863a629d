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

void narrowing_init(struct narrowing *narrowing)
{
	char unused[PATTERN_ERROR_BYTES];

	narrowing->layouts = g_hash_table_new_full(NULL, NULL, NULL, layout_destroy);
	narrowing->verdicts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	if (narrowing->rules->filter)
		launch_filter_init(&narrowing->filter, narrowing->rules->filter,
				   g_new0(struct filter_counts, 1), unused);
}

void narrowing_finish(struct narrowing *narrowing)
{
	g_hash_table_unref(narrowing->layouts);
	g_hash_table_unref(narrowing->verdicts);
	g_free(narrowing->filter.counts);
	launch_filter_finish(&narrowing->filter);
}

void narrowing_forget_report(struct narrowing *narrowing)
{
	g_hash_table_remove_all(narrowing->layouts);
	g_hash_table_remove_all(narrowing->verdicts);
}

static void tell_of_missing_ranges(struct narrowing *narrowing, const Acu__Settings *recorded)
{
	const Acu__Filter *rules = narrowing->rules->filter;

	if (narrowing->has_told_of_ranges || (!rules->n_includes && !rules->n_excludes) ||
	    (recorded && recorded->track_ranges))
		return;
	notice(NOTICE_WARNING,
	       "A report was made without --hgtx, so none of its launches is in a range.");
	narrowing->has_told_of_ranges = true;
}

bool narrowing_admits(struct narrowing *narrowing, const struct kernel_view *view, GError **error)
{
	const Acu__Filter *rules = narrowing->rules->filter;
	const Acu__Kernel *kernel = view->kernel;

	if (!rules)
		return true;
	tell_of_missing_ranges(narrowing, view->session->settings);

	Acu__NameVerdict *name = g_hash_table_lookup(narrowing->verdicts, view->function);
	if (!name) {
		name = g_new(Acu__NameVerdict, 1);
		g_hash_table_insert(narrowing->verdicts, (void *)view->function, name);
		if (!launch_filter_judge_name(&narrowing->filter, view->function, name))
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
	return launch_filter_decide(&narrowing->filter, &facts) == VERDICT_ACCEPTED;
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

		if (g_ptr_array_find_with_equal_func((GPtrArray *)present, name, g_str_equal,
						     NULL) ||
		    g_ptr_array_find_with_equal_func(wanted->optional, name, g_str_equal, NULL))
			continue;
		nearest_init(&nearest, name);
		for (guint j = 0; j < present->len; j++)
			nearest_offer(&nearest, present->pdata[j]);
		notice(NOTICE_WARNING, "Metric %s was not collected%s%s.", name,
		       nearest.best ? "; the nearest that was is " : "",
		       nearest.best ? nearest.best : "");
	}
}

static bool narrow(const struct narrowing *narrowing, const struct kernel_view *view,
		   struct page_layout *layout, GError **error)
{
	const struct narrowing_rules *rules = narrowing->rules;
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
	if (narrowed && !narrowing->is_quiet)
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

const struct page_layout *narrowing_layout(struct narrowing *narrowing,
					   const struct kernel_view *view, GError **error)
{
	struct page_layout *layout = g_hash_table_lookup(narrowing->layouts, view->device->record);

	if (layout)
		return layout;
	layout = g_new(struct page_layout, 1);
	*layout = (struct page_layout){ narrowing->page, g_ptr_array_new(), g_ptr_array_new(),
					name_list_create(),
					.has_attributes = narrowing->has_attributes };
	g_hash_table_insert(narrowing->layouts, (void *)view->device->record, layout);
	for (size_t i = 0; i < view->session->n_sections; i++)
		g_ptr_array_add(layout->sections, view->session->sections[i]);
	for (size_t i = 0; i < view->session->n_metrics; i++)
		g_ptr_array_add(layout->metrics, view->session->metrics[i]);
	if (narrowing->rules->choice && !narrow(narrowing, view, layout, error))
		return NULL;
	hide_unavailable_sections(layout, view->device);
	return layout;
}
