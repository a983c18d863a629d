#include "client/run/top_metrics.h"

#include <inttypes.h>
#include <math.h>

#include "client/analysis/profile/rows.h"
#include "client/format/format.h"
#include "proto/message.h"

#define NAME_BYTES_SHOWN 200

enum figure {
	FIGURE_RANK,
	FIGURE_SHARE,
	FIGURE_TOTAL,
	FIGURE_LAUNCHES,
	FIGURE_SHAPE_SHARE,
	FIGURE_MEDIAN,
	FIGURE_MINIMUM,
	FIGURE_MAXIMUM,
	FIGURE_COUNT
};

static const struct {
	char *name;
	char *unit;
	char *label;
	char *description;
} figures[FIGURE_COUNT] = {
	[FIGURE_RANK] = { "trace__rank", "", "Rank", "The kernel's place by total time" },
	[FIGURE_SHARE] = { "trace__time_share.pct", "%", "Share Of Kernel Time",
			   "Its part of the time of all kernels" },
	[FIGURE_TOTAL] = { "trace__time_duration.sum", "nsecond", "Total Time",
			   "The device time of all the kernel's launches" },
	[FIGURE_LAUNCHES] = { TRACED_LAUNCHES_METRIC, "", "Launches",
			      "Of the kernel, in any shape" },
	[FIGURE_SHAPE_SHARE] = { "trace__shape_time_share.pct", "%", "Time In This Shape",
				 "This launch shape's part of the kernel's time" },
	[FIGURE_MEDIAN] = { "trace__shape_duration_median", "nsecond", "Undisturbed Duration",
			    "The median launch of this shape, without counters or replay" },
	[FIGURE_MINIMUM] = { "trace__shape_duration.min", "nsecond", "Shortest Duration",
			     "The shortest launch of this shape" },
	[FIGURE_MAXIMUM] = { "trace__shape_duration.max", "nsecond", "Longest Duration",
			     "The longest launch of this shape" },
};

Acu__Section *top_metrics_section(void)
{
	Acu__Section section = ACU__SECTION__INIT;
	Acu__RowList header = ACU__ROW_LIST__INIT;
	Acu__Row rows[FIGURE_COUNT], *list[FIGURE_COUNT];

	for (size_t i = 0; i < FIGURE_COUNT; i++) {
		acu__row__init(list[i] = &rows[i]);
		rows[i].label = figures[i].label;
		rows[i].name = figures[i].name;
	}
	header.n_metrics = FIGURE_COUNT;
	header.metrics = list;
	section.identifier = "TraceShare";
	section.display_name = "Share Of The Trace";
	section.description = "What the kernel took in the traced run, without counters or replay.";
	section.header = &header;
	return message_copy(&section.base);
}

/* Moves a list behind room for the figures. Available columns must come first. */
static void *make_room(void *list, size_t *count, size_t item_size)
{
	char *longer = g_realloc_n(list, FIGURE_COUNT + *count, item_size);

	memmove(longer + FIGURE_COUNT * item_size, longer, *count * item_size);
	*count += FIGURE_COUNT;
	return longer;
}

static void extend_device(Acu__Device *device)
{
	device->columns = make_room(device->columns, &device->n_columns, sizeof(void *));
	for (size_t i = 0; i < FIGURE_COUNT; i++) {
		Acu__Column column = ACU__COLUMN__INIT;

		column.name = figures[i].name;
		column.unit = figures[i].unit;
		column.description = figures[i].description;
		device->columns[i] = message_copy(&column.base);
	}
}

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : NAN;
}

static void fill_in(const struct kernel_ranking *ranking, const struct ranked_kernel *ranked,
		    double values[FIGURE_COUNT])
{
	values[FIGURE_RANK] = (double)(ranked - (struct ranked_kernel *)ranking->kernels->data + 1);
	values[FIGURE_SHARE] = percent(ranked->all.total_ns, ranking->total_ns);
	values[FIGURE_TOTAL] = (double)ranked->all.total_ns;
	values[FIGURE_LAUNCHES] = (double)ranked->all.count;
	values[FIGURE_SHAPE_SHARE] = percent(ranked->of_shape.total_ns, ranked->all.total_ns);
	values[FIGURE_MEDIAN] = (double)ranked->median_ns;
	values[FIGURE_MINIMUM] = (double)ranked->of_shape.minimum_ns;
	values[FIGURE_MAXIMUM] = (double)ranked->of_shape.maximum_ns;
}

static void extend_kernel(struct top_metrics *top_metrics, Acu__Kernel *kernel, GHashTable *symbols)
{
	const char *symbol = g_hash_table_lookup(symbols, GUINT_TO_POINTER(kernel->function));
	struct ranked_kernel *ranked =
		symbol ? kernel_ranking_find(top_metrics->ranking, symbol, kernel->registers)
		       : NULL;

	kernel->values = make_room(kernel->values, &kernel->n_values, sizeof(double));
	for (size_t i = 0; i < FIGURE_COUNT; i++)
		kernel->values[i] = NAN;
	if (ranked) {
		fill_in(top_metrics->ranking, ranked, kernel->values);
		g_hash_table_add(top_metrics->profiled, ranked);
	}
	for (size_t i = 0; i < kernel->n_borrowed_columns; i++)
		kernel->borrowed_columns[i] += FIGURE_COUNT;
	for (size_t i = 0; i < kernel->n_absences; i++)
		for (size_t j = 0; j < kernel->absences[i]->n_columns; j++)
			kernel->absences[i]->columns[j] += FIGURE_COUNT;
}

void top_metrics_add_to(struct top_metrics *top_metrics, Acu__Record *record, GHashTable *symbols)
{
	if (record->kind_case == ACU__RECORD__KIND_DEVICE)
		extend_device(record->device);
	else if (record->kind_case == ACU__RECORD__KIND_KERNEL)
		extend_kernel(top_metrics, record->kernel, symbols);
}

/* Takes `text` over. */
static void add_note(GPtrArray *notes, bool is_routine, char *text)
{
	Acu__Note note = ACU__NOTE__INIT;

	note.text = g_utf8_make_valid(text, -1);
	note.is_routine = is_routine;
	g_ptr_array_add(notes, message_copy(&note.base));
	g_free(note.text);
	g_free(text);
}

GPtrArray *top_metrics_notes(const struct top_metrics *top_metrics)
{
	const struct kernel_ranking *ranking = top_metrics->ranking;
	GPtrArray *notes = g_ptr_array_new_with_free_func(message_free);
	char share[FORMATTED_BYTES], total[FORMATTED_BYTES];

	for (guint i = 0; i < ranking->kernels->len; i++) {
		const struct ranked_kernel *kernel =
			&g_array_index(ranking->kernels, struct ranked_kernel, i);

		add_note(notes, true,
			 g_strdup_printf(
				 "Top %u: %s of kernel time, %s in %" PRIu64 " launch%s: %.*s",
				 i + 1,
				 format_share(percent(kernel->all.total_ns, ranking->total_ns),
					      share),
				 format_time((double)kernel->all.total_ns, total),
				 kernel->all.count, kernel->all.count == 1 ? "" : "es",
				 NAME_BYTES_SHOWN, kernel->demangled));
		if (!g_hash_table_contains(top_metrics->profiled, kernel))
			add_note(notes, false,
				 g_strdup_printf(
					 "Top %u was not profiled: the second run did not make the "
					 "launches picked from the first, or they could not be "
					 "measured.",
					 i + 1));
	}
	if (ranking->is_incomplete)
		add_note(notes, false,
			 g_strdup("The trace lacked some launches, which the shares and totals "
				  "leave out."));
	return notes;
}
