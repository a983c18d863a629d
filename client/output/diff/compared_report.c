#include "client/output/diff/compared_report.h"

#include <math.h>

#include "client/output/profile/printer.h"
#include "proto/message.h"

struct collector {
	struct printer printer;
	struct side *side;
	const GPtrArray *needed;
	/* The Acu__Device records that have been described. */
	GHashTable *known_devices;
};

static char *keep(struct side *side, const char *text)
{
	return text ? g_string_chunk_insert_const(side->summary.strings, text) : NULL;
}

static void describe_device(struct side *side, const Acu__Device *device)
{
	g_autofree char *text = g_strdup_printf("%s, route %s", device->name, device->route);

	if (!g_ptr_array_find(side->devices, keep(side, text), NULL))
		g_ptr_array_add(side->devices, keep(side, text));
	for (size_t i = 0; i < device->n_columns; i++)
		g_hash_table_insert(side->descriptions, keep(side, device->columns[i]->name),
				    keep(side, device->columns[i]->description));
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
	struct side *side = collector->side;

	(void)text;
	if (g_hash_table_add(collector->known_devices, (void *)view->device->record))
		describe_device(side, view->device->record);
	for (guint i = 0; i < collector->needed->len; i++) {
		struct metric_value value = kernel_value(view, collector->needed->pdata[i]);

		if (value.name)
			add_unless_listed(g_array_index(groups, struct page_group, 0).rows, value);
	}
	summary_add(&side->summary, view, groups);
	side->launch_count++;
}

static void add_clocks(struct side *side, const struct clock_summary *clocks)
{
	if (clocks->core_mhz.count) {
		side->least_core_mhz = fmin(side->least_core_mhz, clocks->core_mhz.least);
		side->greatest_core_mhz = fmax(side->greatest_core_mhz, clocks->core_mhz.greatest);
	}
	side->is_throttling_known |= clocks->throttles.count != 0;
	side->was_throttled |= clock_summary_was_forced_down(clocks);
}

static void end_report(struct printer *base, GString *text, const struct report *report)
{
	struct side *side = ((struct collector *)base)->side;
	const Acu__Session *session = report_session(report);
	const GPtrArray *devices = report_devices(report), *notes = report_notes(report);
	g_autofree char *why_partial = report_why_partial(report);

	(void)text;
	for (size_t i = 0; i < session->n_command; i++)
		g_ptr_array_add(side->command, keep(side, session->command[i]));
	for (guint i = 0; i < notes->len; i++)
		g_ptr_array_add(side->notes, keep(side, ((Acu__Note *)notes->pdata[i])->text));
	for (guint i = 0; i < devices->len; i++)
		add_clocks(side, report_clocks(report, devices->pdata[i]));
	side->host = keep(side, session->host);
	side->started_unix_us = session->started_unix_us;
	side->why_partial = keep(side, why_partial);
	side->settings = session->settings ? message_copy(&session->settings->base) : NULL;
}

bool side_read(struct side *side, const struct report_source *source,
	       const struct narrowing_rules *rules, const GPtrArray *needed)
{
	g_autoptr(GHashTable) known_devices = g_hash_table_new(NULL, NULL);
	struct collector collector = { { .print_kernel = take_kernel, .end_report = end_report },
				       side,
				       needed,
				       known_devices };

	*side = (struct side){ .name = source->name,
			       .descriptions = g_hash_table_new(g_str_hash, g_str_equal),
			       .devices = g_ptr_array_new(),
			       .command = g_ptr_array_new(),
			       .notes = g_ptr_array_new(),
			       .least_core_mhz = NAN,
			       .greatest_core_mhz = NAN };
	summary_init(&side->summary);
	return printout_feed(stdout, &collector.printer, rules, source, 1);
}

void side_finish(struct side *side)
{
	summary_finish(&side->summary);
	g_hash_table_unref(side->descriptions);
	g_ptr_array_unref(side->devices);
	g_ptr_array_unref(side->command);
	g_ptr_array_unref(side->notes);
	message_free(side->settings);
}

const struct summary_row *side_find_row(const struct summary_entry *entry, const char *name,
					guint hint)
{
	for (guint i = 0; i < entry->rows->len; i++) {
		const struct summary_row *row = &g_array_index(entry->rows, struct summary_row,
							       (hint + i) % entry->rows->len);

		if (g_str_equal(row->name, name))
			return row;
	}
	return NULL;
}

double side_total_duration(const struct side *side)
{
	double total = side->launch_count ? 0 : NAN;

	for (guint i = 0; i < side->summary.entries->len; i++) {
		const struct summary_entry *entry = side->summary.entries->pdata[i];
		const struct summary_row *row = side_find_row(entry, DURATION_METRIC, 0);

		total += row && row->count == entry->launch_count ? row->sum : NAN;
	}
	return total;
}
