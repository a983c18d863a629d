#include "client/analysis/profile/launch_reader.h"

#include "client/analysis/profile/advisor.h"
#include "client/base/name_list.h"
#include "client/base/notice.h"
#include "client/sections/metric_list.h"
#include "client/sections/section.h"
#include "proto/protocol.h"
#include "proto/support/failure.h"

static void layout_destroy(void *data)
{
	struct page_layout *layout = data;

	g_ptr_array_unref(layout->sections);
	g_ptr_array_unref(layout->metrics);
	g_array_unref(layout->columns);
	g_hash_table_unref(layout->other_names);
	g_free(layout);
}

static void tell_of_missing_ranges(struct launch_reader *reader, const Acu__Settings *recorded)
{
	const Acu__Filter *rules = reader->rules->filter;

	if (reader->has_told_of_ranges || (!rules->n_includes && !rules->n_excludes) ||
	    (recorded && recorded->track_ranges))
		return;
	notice(NOTICE_WARNING,
	       "A report was made without --hgtx, so none of its launches is in a range.");
	reader->has_told_of_ranges = true;
}

static bool admits(struct launch_reader *reader, const struct kernel_view *view, GError **error)
{
	const Acu__Filter *rules = reader->rules->filter;
	const Acu__Kernel *kernel = view->kernel;

	if (!rules)
		return true;
	tell_of_missing_ranges(reader, view->session->settings);

	Acu__NameVerdict *name = g_hash_table_lookup(reader->verdicts, view->function);
	if (!name) {
		name = g_new(Acu__NameVerdict, 1);
		g_hash_table_insert(reader->verdicts, (void *)view->function, name);
		if (!launch_filter_judge_name(&reader->filter, view->function, name))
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
		.caller = view->caller,
		.registers = kernel->registers,
		.thread_count = kernel->thread_count,
		.grid = kernel->n_grid == 3 ? kernel->grid : NULL,
		.block = kernel->n_block == 3 ? kernel->block : NULL,
	};
	return launch_filter_decide(&reader->filter, &facts) == VERDICT_ACCEPTED;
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

/* A GPU's duration has a native name too, which no definition shows. */
static char *origin_of(const struct definitions *definitions, const char *name)
{
	return definitions_origin_of(
		definitions, g_str_equal(name, NATIVE_DURATION_METRIC) ? DURATION_METRIC : name);
}

/* Notes a column of the device that has the same values as `name`, which the layout borrows. */
static bool note_other_name(struct page_layout *layout, const struct definitions *definitions,
			    const struct report_device *device, const GPtrArray *present,
			    char *name)
{
	g_autofree char *wanted = origin_of(definitions, name);

	for (guint i = 0; i < present->len; i++) {
		Acu__Column **column =
			g_hash_table_lookup(device->columns_by_name, present->pdata[i]);
		/* The report's own formula counts, as definitions change between releases. */
		const char *source =
			column && *(*column)->formula ? (*column)->formula : present->pdata[i];
		g_autofree char *origin = origin_of(definitions, source);

		if (!(column && *(*column)->unavailable) &&
		    (g_str_equal(origin, wanted) || g_str_equal(source, name))) {
			g_hash_table_insert(layout->other_names, name, present->pdata[i]);
			return true;
		}
	}
	return false;
}

static void find_missing(struct page_layout *layout, const struct definitions *definitions,
			 const struct report_device *device, const struct metric_list *wanted,
			 const GPtrArray *present)
{
	for (guint i = 0; i < wanted->names->len; i++) {
		char *name = wanted->names->pdata[i];

		if (name_list_has(present, name) || g_str_equal(name, DISPLAY_NAME_METRIC) ||
		    note_other_name(layout, definitions, device, present, name))
			continue;

		g_autofree char *sum = g_strconcat(name, ".sum", NULL);
		if (!strchr(name, '.') &&
		    note_other_name(layout, definitions, device, present, sum)) {
			g_free(name);
			wanted->names->pdata[i] = g_steal_pointer(&sum);
			continue;
		}

		const char *nearest = name_list_nearest(present, name);
		if (!name_list_has(wanted->optional, name))
			notice_about_metrics("Metric %s was not collected%s%s.", name,
					     nearest ? "; the nearest that was is " : "",
					     nearest ? nearest : "");
	}
}

/* A set or a section that acu knows is no slip of the pen. */
static void explain_missing_section(const struct launch_reader *reader, const GPtrArray *recorded,
				    GError **error)
{
	const struct choice *choice = reader->rules->choice;
	const char *name = launch_reader_source(reader)->name;
	g_autoptr(GPtrArray) known =
		choice_pick_sections(choice, reader->rules->library->sections, NULL);
	g_autoptr(GPtrArray) identifiers = name_list_create();

	if (!known) {
		g_prefix_error(error, "In %s: ", name ? name : "this report");
		return;
	}
	for (guint i = 0; i < recorded->len; i++)
		name_list_add(identifiers, ((Acu__Section *)recorded->pdata[i])->identifier);

	g_autofree char *list = name_list_join(identifiers, ", ");
	g_clear_error(error);
	failure_set(error, "%s was recorded without that %s. It has %s%s.",
		    name ? name : "The report", choice->set ? "set" : "section",
		    *list ? "the sections " : "no sections", list);
}

static bool narrow(const struct launch_reader *reader, const struct kernel_view *view,
		   struct page_layout *layout, GError **error)
{
	const struct import_criteria *rules = reader->rules;
	g_autoptr(GPtrArray) present = names_in_report(view->device);
	g_autoptr(GPtrArray) sections =
		choice_pick_sections(rules->choice, layout->sections, error);
	const struct metric_scope scope = { rules->library, present, .chip = NULL };
	struct metric_list wanted;

	if (!sections) {
		explain_missing_section(reader, layout->sections, error);
		return false;
	}
	metric_list_init(&wanted);

	bool narrowed = metric_list_add_all(&wanted, rules->choice->metric_items, &scope, error);
	if (narrowed)
		find_missing(layout, &rules->library->definitions, view->device, &wanted, present);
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

static int compare_columns(const void *a, const void *b, void *data)
{
	Acu__Column *const *columns = data;

	return strcmp(columns[*(const guint *)a]->name, columns[*(const guint *)b]->name);
}

static void hide_unavailable_sections(struct page_layout *layout,
				      const struct report_device *device)
{
	g_autoptr(GPtrArray) hidden = name_list_create();

	for (guint i = layout->sections->len; i-- > 0;) {
		const Acu__Section *section = layout->sections->pdata[i];
		g_autoptr(GPtrArray) names = name_list_create();
		bool is_shown = !section->only_if_available;

		section_add_names(section, names);
		for (guint j = 0; j < names->len; j++)
			is_shown |= device_has_metric(device, names->pdata[j]);
		if (is_shown)
			continue;
		section_add_names(section, hidden);
		g_ptr_array_remove_index(layout->sections, i);
	}
	for (guint i = 0; i < device->record->n_columns; i++)
		if (!name_list_has(hidden, device->record->columns[i]->name))
			g_array_append_val(layout->columns, i);
	g_array_sort_with_data(layout->columns, compare_columns, device->record->columns);
}

static const struct page_layout *find_layout(struct launch_reader *reader,
					     const struct kernel_view *view, GError **error)
{
	struct page_layout *layout = g_hash_table_lookup(reader->layouts, view->device->record);

	if (layout)
		return layout;
	layout = g_new(struct page_layout, 1);
	*layout = (struct page_layout){ reader->page,
					g_ptr_array_new(),
					g_ptr_array_new(),
					g_array_new(false, false, sizeof(guint)),
					.has_attributes = reader->has_attributes,
					.other_names = g_hash_table_new(g_str_hash, g_str_equal) };
	g_hash_table_insert(reader->layouts, (void *)view->device->record, layout);
	for (size_t i = 0; i < view->session->n_sections; i++)
		g_ptr_array_add(layout->sections, view->session->sections[i]);
	for (size_t i = 0; i < view->session->n_metrics; i++)
		g_ptr_array_add(layout->metrics, view->session->metrics[i]);
	if (reader->rules->choice && !narrow(reader, view, layout, error))
		return NULL;
	hide_unavailable_sections(layout, view->device);
	return layout;
}

const struct report_source *launch_reader_source(const struct launch_reader *reader)
{
	return &reader->sources[reader->next_source - 1];
}

/* The overview's labels may have template arguments, and lack a part of the name. */
static const char *find_meant_kernel(const struct launch_reader *reader)
{
	const char *wanted = reader->rules->filter ? reader->rules->filter->kernel_name : "";
	g_autofree char *stem = g_strndup(wanted, strcspn(wanted, "<(. "));
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, reader->verdicts);
	for (void *function, *verdict; g_hash_table_iter_next(&iterator, &function, &verdict);) {
		if (((Acu__NameVerdict *)verdict)->matches_kernel_name)
			return NULL;
		g_ptr_array_add(names, ((Acu__Function *)function)->name);
	}
	name_list_sort(names);
	for (guint i = 0; *stem && i < names->len; i++)
		if (g_str_has_prefix(names->pdata[i], stem))
			return names->pdata[i];
	return name_list_nearest(names, stem);
}

static void tell_of_no_launches(const struct launch_reader *reader, const char *name)
{
	const char *meant = find_meant_kernel(reader);

	notice(NOTICE_WARNING,
	       "The filters leave none of the %" G_GUINT64_FORMAT " launches in %s%s%s.",
	       reader->held_count, name, meant ? "; the nearest kernel is " : "",
	       meant ? meant : "");
}

static void end_report(struct launch_reader *reader)
{
	const char *name = launch_reader_source(reader)->name;

	if (!reader->error && session_is_trace(reader->report->session) &&
	    !session_is_live(reader->report->session))
		failure_set(&reader->error,
			    "%s holds a trace, not a profile. Show it with --page summary or "
			    "--page trace.",
			    name);
	if (reader->error) {
		notice(NOTICE_ERROR, "%s", reader->error->message);
		reader->has_failed = true;
	} else if (name && !ferror(reader->out)) {
		report_show_notes(reader->report);
		if (!reader->held_count)
			notice(NOTICE_WARNING, "The report %s holds no launches.", name);
		else if (!reader->taken_count)
			tell_of_no_launches(reader, name);
		report_warn_if_partial(reader->report, name);
	}
	g_clear_error(&reader->error);
	g_clear_pointer(&reader->groups, g_array_unref);
	reader->held_count = reader->taken_count = 0;
	advisor_forget_report(reader->advisor);
	g_hash_table_unref(reader->layouts);
	g_hash_table_unref(reader->verdicts);
	g_clear_pointer(&reader->report, report_close);
}

bool launch_reader_next_report(struct launch_reader *reader)
{
	char unused[PATTERN_ERROR_BYTES];

	if (reader->report) {
		end_report(reader);
	} else {
		reader->advisor = advisor_create(reader->rules->library);
		if (reader->rules->filter)
			launch_filter_init(&reader->filter, reader->rules->filter,
					   g_new0(struct filter_counts, 1), unused);
	}
	while (reader->next_source < reader->source_count) {
		if ((reader->report =
			     report_source_read(&reader->sources[reader->next_source++]))) {
			reader->layouts = g_hash_table_new_full(NULL, NULL, NULL, layout_destroy);
			reader->verdicts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
			return true;
		}
		reader->has_failed = true;
	}
	advisor_destroy(reader->advisor);
	g_free(reader->filter.counts);
	launch_filter_finish(&reader->filter);
	return false;
}

bool launch_reader_next(struct launch_reader *reader)
{
	struct kernel_view *view = &reader->view;
	const struct page_layout *layout;

	g_clear_pointer(&reader->groups, g_array_unref);
	while (!reader->error && !ferror(reader->out) && report_next_kernel(reader->report, view)) {
		reader->held_count++;
		if (!admits(reader, view, &reader->error) ||
		    !(layout = find_layout(reader, view, &reader->error)))
			continue;
		reader->taken_count++;
		reader->groups = page_groups(view, layout);
		if (reader->has_advice)
			view->advice = advisor_advise(reader->advisor, view, layout->sections);
		return true;
	}
	return false;
}

struct metric_value launch_reader_find_value(struct launch_reader *reader, const char *name)
{
	const struct kernel_view *view = &reader->view;
	struct page_layout *layout = g_hash_table_lookup(reader->layouts, view->device->record);
	struct metric_value value = kernel_value(view, name);

	if (value.name || !reader->rules->library)
		return value;
	if (!g_hash_table_contains(layout->other_names, name)) {
		g_autoptr(GPtrArray) present = names_in_report(view->device);

		if (!note_other_name(layout, &reader->rules->library->definitions, view->device,
				     present, (char *)name))
			g_hash_table_insert(layout->other_names, (char *)name, NULL);
	}

	const char *other = g_hash_table_lookup(layout->other_names, name);
	if (other) {
		value = kernel_value(view, other);
		value.name = name;
	}
	return value;
}
