#include "client/output/diff/compared_report.h"

#include <math.h>

#include "client/output/profile/printer.h"
#include "proto/message.h"

struct collector {
	struct printer printer;
	struct compared_report *compared;
	const GPtrArray *needed;
	/* The Acu__Device records that have been described. */
	GHashTable *known_devices;
};

static char *keep(struct compared_report *compared, const char *text)
{
	return text ? g_string_chunk_insert_const(compared->summary.strings, text) : NULL;
}

static void describe_device(struct compared_report *compared, const Acu__Device *device)
{
	g_autofree char *text = g_strdup_printf("%s, route %s", device->name, device->route);

	if (!g_ptr_array_find(compared->devices, keep(compared, text), NULL))
		g_ptr_array_add(compared->devices, keep(compared, text));
	for (size_t i = 0; i < device->n_columns; i++)
		g_hash_table_insert(compared->descriptions,
				    keep(compared, device->columns[i]->name),
				    keep(compared, device->columns[i]->description));
}

static void add_unless_listed(GArray *rows, struct metric_value value)
{
	for (guint i = 0; i < rows->len; i++)
		if (g_str_equal(g_array_index(rows, struct page_row, i).label, value.name))
			return;
	g_array_append_vals(rows, &(struct page_row){ value.name, value }, 1);
}

static void take_kernel(struct printer *base, GString *text, const struct kernel_view *view,
			const GArray *groups)
{
	struct collector *collector = (struct collector *)base;
	struct compared_report *compared = collector->compared;

	(void)text;
	if (g_hash_table_add(collector->known_devices, (void *)view->device->record))
		describe_device(compared, view->device->record);
	for (guint i = 0; i < collector->needed->len; i++) {
		struct metric_value value = kernel_value(view, collector->needed->pdata[i]);

		if (value.name)
			add_unless_listed(g_array_index(groups, struct page_group, 0).rows, value);
	}
	summary_add(&compared->summary, view, groups);
	compared->launch_count++;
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

static void end_report(struct printer *base, GString *text, const struct report *report)
{
	struct compared_report *compared = ((struct collector *)base)->compared;
	const Acu__Session *session = report_session(report);
	const GPtrArray *devices = report_devices(report), *notes = report_notes(report);
	g_autofree char *why_partial = report_why_partial(report);

	(void)text;
	for (size_t i = 0; i < session->n_command; i++)
		g_ptr_array_add(compared->command, keep(compared, session->command[i]));
	for (guint i = 0; i < notes->len; i++)
		g_ptr_array_add(compared->notes,
				keep(compared, ((Acu__Note *)notes->pdata[i])->text));
	for (guint i = 0; i < devices->len; i++)
		add_clocks(compared, report_clocks(report, devices->pdata[i]));
	compared->host = keep(compared, session->host);
	compared->started_unix_us = session->started_unix_us;
	compared->why_partial = keep(compared, why_partial);
	compared->settings = session->settings ? message_copy(&session->settings->base) : NULL;
}

bool compared_report_read(struct compared_report *compared, const struct report_source *source,
			  const struct import_criteria *rules, const GPtrArray *needed)
{
	g_autoptr(GHashTable) known_devices = g_hash_table_new(NULL, NULL);
	struct collector collector = { { .print_kernel = take_kernel, .end_report = end_report },
				       compared,
				       needed,
				       known_devices };

	*compared =
		(struct compared_report){ .name = source->name,
					  .descriptions = g_hash_table_new(g_str_hash, g_str_equal),
					  .devices = g_ptr_array_new(),
					  .command = g_ptr_array_new(),
					  .notes = g_ptr_array_new(),
					  .least_core_mhz = NAN,
					  .greatest_core_mhz = NAN };
	summary_init(&compared->summary);
	return printout_feed(stdout, &collector.printer, rules, source, 1);
}

void compared_report_finish(struct compared_report *compared)
{
	summary_finish(&compared->summary);
	g_hash_table_unref(compared->descriptions);
	g_ptr_array_unref(compared->devices);
	g_ptr_array_unref(compared->command);
	g_ptr_array_unref(compared->notes);
	message_free(compared->settings);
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
		const struct summary_row *row = compared_report_find_row(entry, DURATION_METRIC, 0);

		total += row && row->count == entry->launch_count ? row->sum : NAN;
	}
	return total;
}
