#include "client/analysis/trace/kernel_ranking.h"

#include "client/analysis/trace/event_filter.h"
#include "client/analysis/trace/sorter.h"
#include "proto/support/failure.h"

/* The trace is read twice: for the kernels and their shapes, and for the medians. */
struct scan {
	struct kernel_ranking *ranking;
	const struct report_source *trace;
	const struct options *options;
	struct duration_totals *by_kernel;
	struct duration_totals *by_shape;
	struct sorter *typical_durations;
	/* Of symbols. */
	GHashTable *with_variants;
};

struct ranked_kernel *kernel_ranking_find(const struct kernel_ranking *ranking, const char *mangled,
					  uint32_t registers)
{
	for (guint i = 0; i < ranking->kernels->len; i++) {
		struct ranked_kernel *kernel =
			&g_array_index(ranking->kernels, struct ranked_kernel, i);

		if (g_str_equal(kernel->mangled, mangled) &&
		    (!kernel->has_variants || kernel->registers == registers))
			return kernel;
	}
	return NULL;
}

/* The numbers of variants depend on their order, which the second run does not keep. */
static struct launch_shape shape_of(const Acu__TraceSite *site)
{
	struct launch_shape shape = launch_shape_of_site(site);

	shape.variant = site->registers;
	return shape;
}

static void add_total(struct duration_totals *totals, const struct trace_site *site,
		      struct launch_shape shape, const struct durations *sum)
{
	g_autoptr(GBytes) key = kernel_key_create(site->function, shape);

	duration_totals_add(totals, 0, g_bytes_get_data(key, NULL), g_bytes_get_size(key), sum);
}

static void add_totals(struct scan *scan, struct event_filter *filter,
		       const struct trace_batch *batch)
{
	struct durations *sums = g_new0(struct durations, batch->site_count);

	for (size_t i = 0; i < batch->event_count; i++) {
		const struct trace_event *event = &batch->events[i];

		if (event->site->function)
			durations_add(&sums[event->site - batch->sites], event->duration_ns, 0);
	}
	for (size_t i = 0; i < batch->site_count; i++) {
		const struct trace_site *site = &batch->sites[i];

		scan->ranking->total_ns += sums[i].total_ns;
		if (!sums[i].count || !event_filter_admits(filter, site))
			continue;

		if (site->record->variant)
			g_hash_table_add(scan->with_variants, g_strdup(site->function->mangled));
		add_total(scan->by_kernel, site,
			  (struct launch_shape){ .variant = site->record->registers }, &sums[i]);
		add_total(scan->by_shape, site, shape_of(site->record), &sums[i]);
	}
	g_free(sums);
}

/* Completes the site's kernel, if it is ranked. Returns its rank from 1 if the shape is typical. */
static uint32_t visit_site(struct kernel_ranking *ranking, const struct trace_site *site)
{
	struct ranked_kernel *kernel =
		kernel_ranking_find(ranking, site->function->mangled, site->record->registers);
	const struct launch_shape shape = shape_of(site->record);

	if (!kernel)
		return 0;
	kernel->is_in_graph |= site->record->is_in_graph;
	if (!kernel->demangled)
		kernel->demangled = g_strdup(site->name);
	return memcmp(&shape, &kernel->shape, sizeof(shape))
		       ? 0
		       : kernel - (struct ranked_kernel *)ranking->kernels->data + 1;
}

static void add_durations(struct scan *scan, struct event_filter *filter,
			  const struct trace_batch *batch)
{
	uint32_t *ranks = g_new0(uint32_t, batch->site_count);

	for (size_t i = 0; i < batch->site_count; i++)
		if (batch->sites[i].function && event_filter_admits(filter, &batch->sites[i]))
			ranks[i] = visit_site(scan->ranking, &batch->sites[i]);
	for (size_t i = 0; i < batch->event_count; i++) {
		const struct trace_event *event = &batch->events[i];
		uint32_t rank = ranks[event->site - batch->sites];

		if (rank)
			sorter_add(scan->typical_durations,
				   &(struct tagged_interval){ rank, event->duration_ns, { 0 } });
	}
	g_free(ranks);
}

static bool read_trace(struct scan *scan,
		       void (*add)(struct scan *, struct event_filter *,
				   const struct trace_batch *),
		       GError **error)
{
	struct trace_reader *reader = trace_reader_create(scan->trace, 1);
	struct trace_batch batch;
	struct event_filter filter;

	event_filter_init(&filter, scan->options);
	while (trace_reader_next(reader, &batch))
		add(scan, &filter, &batch);
	bool is_read = trace_reader_has_read_all(reader) ||
		       fail(error, "Without the trace, no kernel can be ranked.");
	if (is_read) {
		const struct trace_report *read = *reader->reports->pdata;
		g_autofree char *why_partial = report_why_partial(read->report);

		scan->ranking->is_incomplete =
			why_partial || read->dropped.kernels || read->dropped.unknown;
	}
	event_filter_finish(&filter);
	trace_reader_destroy(reader);
	return is_read;
}

static bool pick_kernels(struct scan *scan, GError **error)
{
	GArray *kernels = scan->ranking->kernels;
	const struct total *total;

	duration_totals_conclude(scan->by_kernel, NULL, NULL);
	while (kernels->len < scan->options->top_count &&
	       (total = duration_totals_next(scan->by_kernel))) {
		const struct kernel_key *key = (const void *)total->key;
		struct ranked_kernel kernel = {
			g_strdup(key->mangled), .registers = key->shape.variant,
			.has_variants = g_hash_table_contains(scan->with_variants, key->mangled),
			.all = total->durations
		};

		g_array_append_val(kernels, kernel);
	}
	return duration_totals_check(scan->by_kernel, error);
}

static bool pick_shapes(struct scan *scan, GError **error)
{
	duration_totals_conclude(scan->by_shape, NULL, NULL);
	for (const struct total *total; (total = duration_totals_next(scan->by_shape));) {
		const struct kernel_key *key = (const void *)total->key;
		struct ranked_kernel *kernel =
			kernel_ranking_find(scan->ranking, key->mangled, key->shape.variant);

		if (!kernel || kernel->of_shape.count)
			continue;
		kernel->of_shape = total->durations;
		kernel->shape = key->shape;
	}
	return duration_totals_check(scan->by_shape, error);
}

/* Of an even number, the shorter of the middle two. */
static bool pick_medians(struct scan *scan, GError **error)
{
	struct tagged_interval next;

	for (guint rank = 0; rank < scan->ranking->kernels->len; rank++) {
		struct ranked_kernel *kernel =
			&g_array_index(scan->ranking->kernels, struct ranked_kernel, rank);

		for (uint64_t i = 0;
		     i < kernel->of_shape.count && sorter_next(scan->typical_durations, &next); i++)
			if (i == kernel->of_shape.count / 2)
				kernel->median_ns = next.duration_ns;
	}
	return sorter_check(scan->typical_durations, error);
}

static void ranked_kernel_clear(void *data)
{
	struct ranked_kernel *kernel = data;

	g_free(kernel->mangled);
	g_free(kernel->demangled);
}

bool kernel_ranking_make(struct kernel_ranking *ranking, const struct report_source *trace,
			 const struct options *options, GError **error)
{
	g_autoptr(GHashTable) with_variants =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct scan scan = { ranking,
			     trace,
			     options,
			     duration_totals_create(DURATION_TOTALS_HELD_BYTES),
			     duration_totals_create(DURATION_TOTALS_HELD_BYTES),
			     sorter_create(SORTER_RUN_LENGTH),
			     with_variants };

	*ranking = (struct kernel_ranking){ .kernels = g_array_new(false, false,
								   sizeof(struct ranked_kernel)) };
	g_array_set_clear_func(ranking->kernels, ranked_kernel_clear);

	bool is_made = read_trace(&scan, add_totals, error) && pick_kernels(&scan, error) &&
		       pick_shapes(&scan, error) && read_trace(&scan, add_durations, error) &&
		       pick_medians(&scan, error);
	duration_totals_destroy(scan.by_kernel);
	duration_totals_destroy(scan.by_shape);
	sorter_destroy(scan.typical_durations);
	return is_made;
}

void kernel_ranking_finish(struct kernel_ranking *ranking)
{
	g_clear_pointer(&ranking->kernels, g_array_unref);
}
