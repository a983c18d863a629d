#include "daemon/root/totals/totals.h"

#include <math.h>

#define STEP_MIN_SECONDS 1

struct step {
	double value;
	double seconds;
	/* NULL before its first step. */
	Acu__CounterTotal *shown;
};

void totals_init(struct totals *totals)
{
	totals->shown = g_ptr_array_new_with_free_func(g_free);
	totals->withheld = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

void totals_finish(struct totals *totals)
{
	g_ptr_array_unref(totals->shown);
	g_hash_table_unref(totals->withheld);
}

void totals_add(struct totals *totals, char **names, const double *values, double seconds)
{
	for (size_t i = 0; names[i]; i++) {
		struct step *step = g_hash_table_lookup(totals->withheld, names[i]);

		if (!isfinite(values[i]) || values[i] < 0)
			continue;
		if (!step) {
			step = g_new0(struct step, 1);
			g_hash_table_insert(totals->withheld, g_strdup(names[i]), step);
		}
		step->value += values[i];
		step->seconds += seconds;
	}
}

static void show_step(void *name, void *data, void *shown)
{
	struct step *step = data;

	if (step->seconds < STEP_MIN_SECONDS)
		return;
	if (!step->shown) {
		step->shown = g_new(Acu__CounterTotal, 1);
		acu__counter_total__init(step->shown);
		step->shown->name = name;
		g_ptr_array_add(shown, step->shown);
	}
	step->shown->value += step->value;
	step->shown->seconds += step->seconds;
	step->value = step->seconds = 0;
}

void totals_show(struct totals *totals)
{
	g_hash_table_foreach(totals->withheld, show_step, totals->shown);
}
