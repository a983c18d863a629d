#include "client/analysis/trace/kernel_ranking.h"

#include "client/analysis/trace/event_filter.h"
#include "client/analysis/trace/sorter.h"
#include "proto/support/failure.h"

/* The trace is read twice: for the kernels and their shapes, and for the medians. */
struct survey {
	struct kernel_ranking *ranking;
	const struct report_source *trace;
	const struct options *options;
	struct ledger *by_kernel;
	struct ledger *by_shape;
	struct sorter *typical_durations;
};

struct ranked_kernel *kernel_ranking_find(const struct kernel_ranking *ranking, const char *mangled)
{
	for (guint i = 0; i < ranking->kernels->len; i++)
		if (g_str_equal(g_array_index(ranking->kernels, struct ranked_kernel, i).mangled,
				mangled))
			return &g_array_index(ranking->kernels, struct ranked_kernel, i);
	return NULL;
}

static void add_totals(struct survey *survey, struct sieve *sieve, const struct trace_batch *batch)
{
	struct durations *sums = g_new0(struct durations, batch->site_count);

	for (size_t i = 0; i < batch->event_count; i++) {
		const struct trace_event *event = &batch->events[i];

		if (event->site->function)
			durations_add(&sums[event->site - batch->sites], event->duration_ns, 0);
	}
	for (size_t i = 0; i < batch->site_count; i++) {
		const struct trace_site *site = &batch->sites[i];

		survey->ranking->total_ns += sums[i].total_ns;
		if (!sums[i].count || !sieve_admits(sieve, site))
			continue;

		g_autoptr(GBytes) key =
			kernel_key_create(site->function, launch_shape_of_site(site->record));
		ledger_add(survey->by_kernel, 0, site->function->mangled,
			   strlen(site->function->mangled) + 1, &sums[i]);
		ledger_add(survey->by_shape, 0, g_bytes_get_data(key, NULL), g_bytes_get_size(key),
			   &sums[i]);
	}
	g_free(sums);
}

/* Completes the site's kernel, if it is ranked. Returns its rank from 1 if the shape is typical. */
static uint32_t visit_site(struct kernel_ranking *ranking, const struct trace_site *site)
{
	struct ranked_kernel *kernel = kernel_ranking_find(ranking, site->function->mangled);
	const struct launch_shape shape = launch_shape_of_site(site->record);

	if (!kernel)
		return 0;
	kernel->is_in_graph |= site->record->is_in_graph;
	if (!kernel->demangled)
		kernel->demangled = g_strdup(site->name);
	return memcmp(&shape, &kernel->shape, sizeof(shape))
		       ? 0
		       : kernel - (struct ranked_kernel *)ranking->kernels->data + 1;
}

static void add_durations(struct survey *survey, struct sieve *sieve,
			  const struct trace_batch *batch)
{
	uint32_t *ranks = g_new0(uint32_t, batch->site_count);

	for (size_t i = 0; i < batch->site_count; i++)
		if (batch->sites[i].function && sieve_admits(sieve, &batch->sites[i]))
			ranks[i] = visit_site(survey->ranking, &batch->sites[i]);
	for (size_t i = 0; i < batch->event_count; i++) {
		const struct trace_event *event = &batch->events[i];
		uint32_t rank = ranks[event->site - batch->sites];

		if (rank)
			sorter_add(survey->typical_durations,
				   &(struct tagged_interval){ rank, event->duration_ns, { 0 } });
	}
	g_free(ranks);
}

static bool lacks_launches(const struct trace_report *read)
{
	g_autofree char *why_partial = report_why_partial(read->report);

	return why_partial || read->dropped.kernels || read->dropped.unknown;
}

static bool read_trace(struct survey *survey,
		       void (*add)(struct survey *, struct sieve *, const struct trace_batch *),
		       GError **error)
{
	struct trace_reader *reader = trace_reader_create(survey->trace, 1);
	struct trace_batch batch;
	struct sieve sieve;
	bool is_read = sieve_init(&sieve, survey->options, error);

	while (is_read && trace_reader_next(reader, &batch))
		add(survey, &sieve, &batch);
	is_read = is_read && (trace_reader_has_read_all(reader) ||
			      fail(error, "Without the trace, no kernel can be ranked."));
	if (is_read)
		survey->ranking->is_incomplete =
			lacks_launches(*trace_reader_reports(reader)->pdata);
	sieve_finish(&sieve);
	trace_reader_destroy(reader);
	return is_read;
}

static bool pick_kernels(struct survey *survey, GError **error)
{
	GArray *kernels = survey->ranking->kernels;
	const struct total *total;

	ledger_conclude(survey->by_kernel, NULL, NULL);
	while (kernels->len < survey->options->top_count &&
	       (total = ledger_next(survey->by_kernel))) {
		struct ranked_kernel kernel = { g_strdup(total->key), .all = total->durations };

		g_array_append_val(kernels, kernel);
	}
	return ledger_check(survey->by_kernel, error);
}

static bool pick_shapes(struct survey *survey, GError **error)
{
	ledger_conclude(survey->by_shape, NULL, NULL);
	for (const struct total *total; (total = ledger_next(survey->by_shape));) {
		const struct kernel_key *key = (const void *)total->key;
		struct ranked_kernel *kernel = kernel_ranking_find(survey->ranking, key->mangled);

		if (!kernel || kernel->of_shape.count)
			continue;
		kernel->of_shape = total->durations;
		kernel->shape = key->shape;
	}
	return ledger_check(survey->by_shape, error);
}

/* Of an even number, the shorter of the middle two. */
static bool pick_medians(struct survey *survey, GError **error)
{
	struct tagged_interval next;

	for (guint rank = 0; rank < survey->ranking->kernels->len; rank++) {
		struct ranked_kernel *kernel =
			&g_array_index(survey->ranking->kernels, struct ranked_kernel, rank);

		for (uint64_t i = 0;
		     i < kernel->of_shape.count && sorter_next(survey->typical_durations, &next);
		     i++)
			if (i == kernel->of_shape.count / 2)
				kernel->median_ns = next.duration_ns;
	}
	return sorter_check(survey->typical_durations, error);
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
	struct survey survey = { ranking,
				 trace,
				 options,
				 ledger_create(LEDGER_HELD_BYTES),
				 ledger_create(LEDGER_HELD_BYTES),
				 sorter_create(SORTER_RUN_LENGTH) };

	*ranking = (struct kernel_ranking){ .kernels = g_array_new(false, false,
								   sizeof(struct ranked_kernel)) };
	g_array_set_clear_func(ranking->kernels, ranked_kernel_clear);

	bool is_made = read_trace(&survey, add_totals, error) && pick_kernels(&survey, error) &&
		       pick_shapes(&survey, error) && read_trace(&survey, add_durations, error) &&
		       pick_medians(&survey, error);
	ledger_destroy(survey.by_kernel);
	ledger_destroy(survey.by_shape);
	sorter_destroy(survey.typical_durations);
	return is_made;
}

void kernel_ranking_finish(struct kernel_ranking *ranking)
{
	g_clear_pointer(&ranking->kernels, g_array_unref);
}
