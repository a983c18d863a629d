#include "daemon/root/totals/totals.h"

#include <math.h>

#define STEP_MIN_SECONDS 1

struct step {
	double value;
	double seconds;
	Acu__CounterTotal shown;
};

void totals_init(struct totals *totals)
{
	totals->shown = g_ptr_array_new();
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
			acu__counter_total__init(&step->shown);
			step->shown.name = g_strdup(names[i]);
			g_hash_table_insert(totals->withheld, step->shown.name, step);
		}
		step->value += values[i];
		step->seconds += seconds;
		if (step->seconds < STEP_MIN_SECONDS)
			continue;
		if (!step->shown.seconds)
			g_ptr_array_add(totals->shown, &step->shown);
		step->shown.value += step->value;
		step->shown.seconds += step->seconds;
		step->value = step->seconds = 0;
	}
}
