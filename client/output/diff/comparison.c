#include "client/output/diff/comparison.h"

#include <math.h>

/* A kernel's time explains the whole if it has changed by this share of all kernels' time. */
#define TELLING_SHARE 0.02
/* Less than this in a launch is no waste to speak of. */
#define LEAST_WASTE 100

static void explanation_clear(void *data)
{
	struct explanation *explanation = data;

	g_ptr_array_unref(explanation->advice[REPORT_A]);
	g_ptr_array_unref(explanation->advice[REPORT_B]);
	g_array_unref(explanation->waste);
}

static struct explanation explain(const struct compared_report *reports, const struct pair *pair)
{
	const struct change time = change_of_time(pair);
	const struct findings *a =
		g_hash_table_lookup(reports[REPORT_A].findings, pair->entries[REPORT_A]);
	const struct findings *b =
		g_hash_table_lookup(reports[REPORT_B].findings, pair->entries[REPORT_B]);
	struct explanation explanation = { pair,
					   isnan(time.difference)
						   ? 0
						   : time.difference *
							     (double)MIN(time.counts[REPORT_A],
									 time.counts[REPORT_B]),
					   { findings_beyond(a, b), findings_beyond(b, a) },
					   g_array_new(false, false, sizeof(struct change)) };

	for (enum waste waste = 0; waste < WASTE_COUNT; waste++) {
		const struct change change = change_of_waste(reports, pair, waste);

		if (fabs(change.percent) >= NOISE_PERCENT && fabs(change.difference) >= LEAST_WASTE)
			g_array_append_val(explanation.waste, change);
	}
	return explanation;
}

static int compare_explanations(const void *first, const void *second)
{
	double a = fabs(((const struct explanation *)first)->difference_ns);
	double b = fabs(((const struct explanation *)second)->difference_ns);

	return (a < b) - (a > b);
}

GArray *comparison_explain(const struct comparison *comparison)
{
	GArray *explanations = g_array_new(false, false, sizeof(struct explanation));
	double whole_ns = change_of_matched(comparison->pairs).values[REPORT_A].value;

	g_array_set_clear_func(explanations, explanation_clear);
	for (guint i = 0; i < comparison->pairs->len; i++) {
		const struct pair *pair = &g_array_index(comparison->pairs, struct pair, i);
		struct explanation one = explain(comparison->reports, pair);
		bool has_moved = fabs(one.difference_ns) >= TELLING_SHARE * whole_ns &&
				 fabs(change_of_time(pair).percent) >= NOISE_PERCENT;

		if (has_moved || one.advice[REPORT_A]->len || one.advice[REPORT_B]->len ||
		    one.waste->len)
			g_array_append_val(explanations, one);
		else
			explanation_clear(&one);
	}
	g_array_sort(explanations, compare_explanations);
	return explanations;
}

const struct metric_label *comparison_label(const struct comparison *comparison, const char *name)
{
	const struct metric_label *of_b =
		g_hash_table_lookup(comparison->reports[REPORT_B].labels, name);

	return of_b ? of_b : g_hash_table_lookup(comparison->reports[REPORT_A].labels, name);
}
