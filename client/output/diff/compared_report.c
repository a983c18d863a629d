#include "client/output/diff/compared_report.h"

#include <math.h>

#include "client/analysis/overview/trace_totals.h"
#include "client/analysis/profile/advisor.h"
#include "client/analysis/profile/labels.h"
#include "client/base/notice.h"
#include "client/format/terms.h"
#include "client/sections/section.h"
#include "proto/message.h"

static char *keep(struct compared_report *compared, const char *text)
{
	return text ? g_string_chunk_insert_const(compared->summary.strings, text) : NULL;
}

static void describe_device(struct compared_report *compared, const Acu__Device *device)
{
	g_autofree char *text =
		compared->overview.is_trace
			? g_strdup(device->name)
			: g_strdup_printf("%s, route %s", device->name, device->route);

	if (!g_ptr_array_find(compared->devices, keep(compared, text), NULL))
		g_ptr_array_add(compared->devices, keep(compared, text));
	for (size_t i = 0; i < device->n_columns; i++) {
		g_autofree char *description =
			terms_describe(terms_are_nvidia(device), device->columns[i]);

		g_hash_table_insert(compared->descriptions,
				    keep(compared, device->columns[i]->name),
				    keep(compared, description));
	}
}

static void label_metrics(struct compared_report *compared, const struct kernel_view *view)
{
	for (size_t i = 0; i < view->session->n_sections; i++) {
		g_autoptr(GPtrArray) lists = section_row_lists(view->session->sections[i]);

		for (guint j = 0; j < lists->len; j++) {
			const Acu__RowList *list = lists->pdata[j];

			for (size_t k = 0; k < list->n_metrics; k++) {
				const Acu__Row *row = list->metrics[k];
				g_autofree char *text = terms_label(
					terms_are_nvidia(view->device->record), list, k);
				const struct metric_label label = {
					keep(compared, text), g_hash_table_size(compared->labels)
				};

				if (text && *text &&
				    !g_hash_table_contains(compared->labels, row->name))
					g_hash_table_insert(compared->labels,
							    keep(compared, row->name),
							    g_memdup2(&label, sizeof(label)));
			}
		}
	}
}

static void add_unless_listed(GArray *rows, struct metric_value value)
{
	for (guint i = 0; i < rows->len; i++)
		if (g_str_equal(g_array_index(rows, struct page_row, i).label, value.name))
			return;
	g_array_append_vals(rows, &(struct page_row){ value.name, value }, 1);
}

static void take_kernel(struct compared_report *compared, struct launch_reader *reader,
			const GPtrArray *needed)
{
	const struct kernel_view *view = &reader->view;
	const GArray *groups = reader->groups;

	for (guint i = 0; i < needed->len; i++) {
		struct metric_value value = launch_reader_find_value(reader, needed->pdata[i]);

		if (value.name)
			add_unless_listed(g_array_index(groups, struct page_group, 0).rows, value);
	}

	struct summary_entry *entry = summary_add(&compared->summary, view, groups);
	compared->launch_count++;
	if (!g_hash_table_contains(compared->findings, entry))
		g_hash_table_insert(compared->findings, entry, findings_create());
	findings_add(g_hash_table_lookup(compared->findings, entry), view,
		     advisor_list_refuted(reader->advisor));
}

static void add_clocks(struct compared_report *compared, const struct clock_summary *clocks)
{
	if (clocks->core_mhz.count) {
		compared->least_core_mhz = fmin(compared->least_core_mhz, clocks->core_mhz.least);
		compared->greatest_core_mhz =
			fmax(compared->greatest_core_mhz, clocks->core_mhz.greatest);
	}
	compared->is_throttling_known |= clocks->throttles.count != 0;
	compared->was_throttled |= clock_summary_was_forced_down(clocks);
}

static void end_report(struct compared_report *compared, const struct report *report)
{
	const GPtrArray *devices = report->devices, *notes = report->notes;
	g_autofree char *why_partial = report_why_partial(report);

	for (guint i = 0; i < notes->len; i++)
		g_ptr_array_add(compared->notes,
				keep(compared, ((Acu__Note *)notes->pdata[i])->text));
	for (guint i = 0; i < devices->len; i++)
		add_clocks(compared, report_clocks(report, devices->pdata[i]));
	compared->why_partial = keep(compared, why_partial);
	compared->session = message_copy(&report->session->base);
}

static bool read_profile(struct compared_report *compared, struct launch_reader *reader,
			 const GPtrArray *needed)
{
	while (launch_reader_next_report(reader)) {
		while (launch_reader_next(reader)) {
			const struct kernel_view *view = &reader->view;

			if (g_hash_table_add(compared->known_devices,
					     (void *)view->device->record)) {
				describe_device(compared, view->device->record);
				label_metrics(compared, view);
			}
			take_kernel(compared, reader, needed);
		}
		end_report(compared, reader->report);
	}
	return !reader->has_failed;
}

/* A traced launch is compared like a profiled one whose only metric is its duration. */
static bool take_traced_launch(void *context, const struct trace_event *launch,
			       const struct overview_row *range)
{
	struct compared_report *compared = context;
	const struct trace_site *site = launch->site;
	struct summary_entry *entry =
		summary_find_entry(&compared->summary, site->function,
				   launch_shape_of_site(site->record), site->device->index);

	(void)range;
	if (g_hash_table_add(compared->known_devices, (void *)site->device))
		describe_device(compared, site->device);
	entry->launch_count++;
	compared->launch_count++;
	summary_row_add(&entry->time, (double)launch->duration_ns);
	g_array_index(g_array_set_size(entry->rows, 1), struct summary_row, 0) = entry->time;
	return false;
}

static bool read_trace(struct compared_report *compared, const struct report_source *source,
		       const struct options *options)
{
	struct trace_reader *reader = trace_reader_create(source, 1);
	g_autoptr(GError) error = NULL;
	bool has_read = trace_totals_read(&compared->overview, reader, options, take_traced_launch,
					  compared, &error) &&
			trace_reader_has_read_all(reader);

	if (error)
		notice(NOTICE_ERROR, "%s", error->message);
	if (has_read) {
		const struct trace_report *read = *reader->reports->pdata;

		trace_reader_show_notes(reader);
		end_report(compared, read->report);
	}
	g_hash_table_insert(compared->descriptions, DURATION_METRIC,
			    "Time from the start of the launch to its end");
	overview_conclude(&compared->overview);
	trace_reader_destroy(reader);
	return has_read;
}

bool compared_report_read(struct compared_report *compared, const struct report_source *source,
			  const struct options *options, const struct import_criteria *rules,
			  const GPtrArray *needed)
{
	*compared = (struct compared_report){
		.name = source->name,
		.findings = g_hash_table_new_full(NULL, NULL, NULL, findings_destroy),
		.descriptions = g_hash_table_new(g_str_hash, g_str_equal),
		.labels = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
		.known_devices = g_hash_table_new(NULL, NULL),
		.devices = g_ptr_array_new(),
		.notes = g_ptr_array_new(),
		.least_core_mhz = NAN,
		.greatest_core_mhz = NAN
	};
	summary_init(&compared->summary);
	overview_init(&compared->overview);
	if (report_kind_of(source) == REPORT_KIND_TRACE)
		return read_trace(compared, source, options);
	return read_profile(
		compared,
		&(struct launch_reader){ rules, source, 1, stdout, PAGE_RAW, .has_advice = true },
		needed);
}

void compared_report_finish(struct compared_report *compared)
{
	summary_finish(&compared->summary);
	overview_finish(&compared->overview);
	g_hash_table_unref(compared->findings);
	g_hash_table_unref(compared->descriptions);
	g_hash_table_unref(compared->labels);
	g_hash_table_unref(compared->known_devices);
	g_ptr_array_unref(compared->devices);
	g_ptr_array_unref(compared->notes);
	message_free(compared->session);
}

const struct summary_row *compared_report_find_row(const struct summary_entry *entry,
						   const char *name, guint hint)
{
	for (guint i = 0; i < entry->rows->len; i++) {
		const struct summary_row *row = &g_array_index(entry->rows, struct summary_row,
							       (hint + i) % entry->rows->len);

		if (g_str_equal(row->name, name))
			return row;
	}
	return NULL;
}

double compared_report_total_duration(const struct compared_report *compared)
{
	double total = compared->launch_count ? 0 : NAN;

	for (guint i = 0; i < compared->summary.entries->len; i++) {
		const struct summary_entry *entry = compared->summary.entries->pdata[i];

		total += entry->time.count == entry->launch_count ? entry->time.sum : NAN;
	}
	return total;
}

/* Each round pairs what the ones before it have left, in the order of first launches. */
enum round {
	BY_SHAPE_AND_DEVICE,
	BY_SHAPE,
	BY_NAME,
	ROUND_COUNT
};

struct matcher {
	const struct compared_report *reports;
	/* Short names that several kernels of one report share: overloads and templates. */
	GHashTable *shared_names;
	/* The entries of A that have a partner. */
	GHashTable *taken;
	GArray *pairs;
};

static void find_shared_names(const struct compared_report *compared, GHashTable *shared)
{
	g_autoptr(GHashTable) full_names = g_hash_table_new(g_str_hash, g_str_equal);

	for (guint i = 0; i < compared->summary.entries->len; i++) {
		const struct summary_entry *entry = compared->summary.entries->pdata[i];
		const char *earlier = g_hash_table_lookup(full_names, entry->short_name);

		if (earlier && !g_str_equal(earlier, entry->name))
			g_hash_table_add(shared, (char *)entry->short_name);
		g_hash_table_insert(full_names, (char *)entry->short_name, (char *)entry->name);
	}
}

/* Where the short name is enough, a kernel still matches after its parameters have changed. */
static char *make_key(const struct matcher *matcher, const struct summary_entry *entry,
		      enum round round)
{
	bool is_shared = g_hash_table_contains(matcher->shared_names, entry->short_name);
	char shape[FORMATTED_BYTES];

	return g_strdup_printf("%u %u %s:%s", entry->shape.unit,
			       round == BY_SHAPE_AND_DEVICE ? entry->device : 0,
			       round == BY_NAME ? "" : launch_shape_describe(&entry->shape, shape),
			       is_shared ? entry->name : entry->short_name);
}

static void match_round(struct matcher *matcher, enum round round)
{
	const struct compared_report *a = &matcher->reports[REPORT_A];
	g_autoptr(GHashTable) waiting = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
							      (GDestroyNotify)g_queue_free);

	for (guint i = 0; i < a->summary.entries->len; i++) {
		struct summary_entry *entry = a->summary.entries->pdata[i];
		g_autofree char *key = make_key(matcher, entry, round);

		if (!g_hash_table_contains(waiting, key))
			g_hash_table_insert(waiting, g_strdup(key), g_queue_new());
		if (!g_hash_table_contains(matcher->taken, entry))
			g_queue_push_tail(g_hash_table_lookup(waiting, key), entry);
	}
	for (guint i = 0; i < matcher->pairs->len; i++) {
		struct pair *pair = &g_array_index(matcher->pairs, struct pair, i);
		g_autofree char *key = make_key(matcher, pair->entries[REPORT_B], round);
		GQueue *queue = g_hash_table_lookup(waiting, key);

		if (pair->entries[REPORT_A] || !queue || !queue->length)
			continue;
		pair->entries[REPORT_A] = g_queue_pop_head(queue);
		g_hash_table_add(matcher->taken, (void *)pair->entries[REPORT_A]);
	}
}

static void add_alone(GArray *pairs, int which, const struct summary_entry *entry)
{
	struct pair pair = { 0 };

	pair.entries[which] = entry;
	g_array_append_val(pairs, pair);
}

static void pair_clear(void *pair)
{
	g_free(((struct pair *)pair)->label);
}

static void label_pairs(GArray *pairs)
{
	g_autoptr(GArray) names = g_array_new(false, false, sizeof(struct kernel_names));

	for (guint i = 0; i < pairs->len; i++) {
		const struct summary_entry *entry =
			pair_subject(&g_array_index(pairs, struct pair, i));

		g_array_append_vals(names, &(struct kernel_names){ entry->short_name, entry->name },
				    1);
	}

	g_autoptr(GPtrArray) labels = labels_make(names, LABEL_COLUMNS);
	for (guint i = 0; i < pairs->len; i++)
		g_array_index(pairs, struct pair, i).label = g_steal_pointer(&labels->pdata[i]);
	g_array_set_clear_func(pairs, pair_clear);
}

GArray *compared_reports_pair(const struct compared_report reports[REPORT_COUNT])
{
	const GPtrArray *a = reports[REPORT_A].summary.entries,
			*b = reports[REPORT_B].summary.entries;
	g_autoptr(GHashTable) shared_names = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
	GArray *pairs = g_array_new(false, false, sizeof(struct pair));
	struct matcher matcher = { reports, shared_names, taken, pairs };

	for (int which = 0; which < REPORT_COUNT; which++)
		find_shared_names(&reports[which], shared_names);
	for (guint i = 0; i < b->len; i++)
		add_alone(pairs, REPORT_B, b->pdata[i]);
	for (enum round round = 0; round < ROUND_COUNT; round++)
		match_round(&matcher, round);
	for (guint i = 0; i < a->len; i++)
		if (!g_hash_table_contains(taken, a->pdata[i]))
			add_alone(pairs, REPORT_A, a->pdata[i]);
	label_pairs(pairs);
	return pairs;
}

const struct summary_entry *pair_subject(const struct pair *pair)
{
	return pair->entries[pair->entries[REPORT_B] ? REPORT_B : REPORT_A];
}

const char *pair_match(const struct pair *pair)
{
	const struct summary_entry *a = pair->entries[REPORT_A], *b = pair->entries[REPORT_B];

	if (!a || !b)
		return a ? "only in A" : "only in B";
	return memcmp(&a->shape, &b->shape, sizeof(a->shape)) ? "other shape" : "same shape";
}
