#include "daemon/backends/cupti/sample_plan.h"

#include <math.h>

#include "proto/support/failure.h"
#include "proto/text/nearest.h"

#define SUM ".sum"
/* Earlier ones sample neither the bytes of DRAM nor the sectors of L2. */
#define RELEASE_WITH_BYTES 12090

enum {
	BUSY_CYCLES,
	ALL_CYCLES
};

static const char *const busy_counters[] = {
	[BUSY_CYCLES] = "gr__cycles_active.sum",
	[ALL_CYCLES] = "gr__cycles_elapsed.sum",
};

struct sampling_catalogue *sample_catalogue_open(const struct backend_setup *setup,
						 const char *chip, GError **error)
{
	struct sampling_catalogue *catalogue = g_new0(struct sampling_catalogue, 1);
	g_autoptr(GPtrArray) stems = g_ptr_array_new();

	catalogue->stems = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	catalogue->names = g_ptr_array_new_with_free_func(g_free);
	if (!cupti_host_open(&catalogue->host, setup->tools_library, chip,
			     CUPTI_PROFILER_TYPE_PM_SAMPLING, error)) {
		sample_catalogue_close(catalogue);
		return NULL;
	}
	cupti_host_list_stems(&catalogue->host, stems);
	for (guint i = 0; i < stems->len; i++)
		g_hash_table_add(catalogue->stems, g_strdup(stems->pdata[i]));
	return catalogue;
}

void sample_catalogue_close(struct sampling_catalogue *catalogue)
{
	cupti_host_close(&catalogue->host);
	g_hash_table_unref(catalogue->stems);
	g_ptr_array_unref(catalogue->names);
	g_free(catalogue);
}

/* The stem is looked up first, so that CUPTI never parses a name that it did not list itself. */
static bool is_listed(const struct sampling_catalogue *catalogue, const char *name)
{
	g_autofree char *stem = g_strndup(name, cupti_suffix_of(name) - name);

	return g_hash_table_contains(catalogue->stems, stem) &&
	       cupti_host_lists(&catalogue->host, name);
}

bool sample_plan(struct sampling_catalogue *catalogue, const char *const *names, size_t count)
{
	GPtrArray *planned = catalogue->names;

	g_ptr_array_set_size(planned, 0);
	for (size_t i = 0; i < count; i++)
		if (i >= SAMPLING_PASS_MAX_COUNTERS || !is_listed(catalogue, names[i]))
			return false;
	for (size_t i = 0; i < COUNT_OF(busy_counters); i++)
		g_ptr_array_add(planned, g_strdup(busy_counters[i]));
	for (size_t i = 0; i < count; i++)
		g_ptr_array_add(planned, g_strdup(names[i]));
	if (!cupti_host_plan(&catalogue->host, (const char **)planned->pdata, planned->len, NULL) ||
	    catalogue->host.passes != 1)
		g_ptr_array_set_size(planned, 0);
	return planned->len;
}

bool sample_plan_is_for(const struct sampling_catalogue *catalogue, const char *const *names,
			size_t count)
{
	bool is_same = catalogue->names->len == COUNT_OF(busy_counters) + count;

	for (size_t i = 0; is_same && i < count; i++)
		is_same =
			g_str_equal(catalogue->names->pdata[COUNT_OF(busy_counters) + i], names[i]);
	return is_same;
}

const char *const *sample_plan_names(const struct sampling_catalogue *catalogue, size_t *count)
{
	*count = catalogue->names->len - COUNT_OF(busy_counters);
	return (const char *const *)catalogue->names->pdata + COUNT_OF(busy_counters);
}

static bool has_any(const char *text, const char *const *parts)
{
	while (*parts && !strstr(text, *parts))
		parts++;
	return *parts != NULL;
}

const char *sample_why_not(struct sampling_catalogue *catalogue, const char *name)
{
	static const char *const marks_of_idle_time[] = { "idle",         "inactive",
							  "_frame",       "_region",
							  "__time_start", "__time_end",
							  "_measured_",   NULL };

	if (!is_listed(catalogue, name))
		return catalogue->host.release < RELEASE_WITH_BYTES ? WHY_NOT_SAMPLED
			       " with this CUPTI; 12.9 added many counters"
								    : WHY_NOT_SAMPLED;
	if (has_any(name, marks_of_idle_time))
		return "its samples would include the time between launches";
	return sample_plan(catalogue, &name, 1) ? NULL : WHY_NOT_SAMPLED;
}

/* Blackwell's come first, as it reaches the host past the counters of the other cache. */
const char *sample_host_access_counter(struct sampling_catalogue *catalogue)
{
	static const char *const guards[] = {
		"syslts__t_sectors_aperture_sysmem_realtime.sum",
		"SYSLTS.TriageCompute.syslts__average_t_sector_aperture_sysmem.ratio",
		"lts__average_t_sector_srcunit_tex_aperture_sysmem.ratio",
	};

	for (size_t i = 0; i < COUNT_OF(guards); i++)
		if (!sample_why_not(catalogue, guards[i]))
			return guards[i];
	return NULL;
}

/* The samples cover idle time too. This is the power of the elapsed time in a value. */
static int time_exponent(const char *name)
{
	const char *suffix = cupti_suffix_of(name);
	bool counts_time = strstr(name, "__cycles_elapsed.") || strstr(name, "__time_duration.");

	if (strstr(suffix, ".peak_sustained"))
		counts_time = strstr(suffix, ".peak_sustained_elapsed") != NULL;
	return counts_time -
	       has_any(suffix, (const char *[]){ ".pct_of_peak_sustained_elapsed",
						 ".per_cycle_elapsed", ".per_second", NULL });
}

const char *sample_approximation(const char *name)
{
	if (strstr(name, "Triage"))
		return "on the device route it is made of only the parts that fit one pass";
	if (time_exponent(name))
		return "on the device route, time is that in which the GPU was busy, the launch's "
		       "overhead included";
	return NULL;
}

double sample_busy_share(const struct sampling_catalogue *catalogue,
			 const struct counter_data *data, size_t sample)
{
	double cycles[COUNT_OF(busy_counters)];

	return cupti_host_evaluate(&catalogue->host, data, sample, busy_counters, COUNT_OF(cycles),
				   cycles)
		       ? cycles[BUSY_CYCLES] / cycles[ALL_CYCLES]
		       : NAN;
}

bool sample_evaluate(const struct sampling_catalogue *catalogue, const struct counter_data *sum,
		     double idle_share, double *values)
{
	double share = (sample_busy_share(catalogue, sum, 0) - idle_share) / (1 - idle_share);
	size_t count;
	const char *const *names = sample_plan_names(catalogue, &count);

	if (!cupti_host_evaluate(&catalogue->host, sum, 0, names, count, values))
		return false;
	for (size_t i = 0; i < count; i++) {
		double value = values[i] * pow(share > 0 ? share : NAN, time_exponent(names[i]));

		values[i] = isfinite(value) ? value : NAN;
	}
	return true;
}

static bool check_total(const struct sampling_catalogue *catalogue, const char *name,
			GError **error)
{
	g_autofree char *stem = g_strndup(name, cupti_suffix_of(name) - name);
	struct nearest nearest;
	GHashTableIter stems;

	if (g_hash_table_contains(catalogue->stems, stem))
		return (g_str_equal(cupti_suffix_of(name), SUM) && is_listed(catalogue, name) &&
			!has_any(name, (const char *[]){ "__time_start", "__time_end", NULL })) ||
		       fail(error, "%s does not add up over time; only a counter's " SUM " does",
			    name);
	nearest_init(&nearest, stem);
	g_hash_table_iter_init(&stems, catalogue->stems);
	for (void *known; g_hash_table_iter_next(&stems, &known, NULL);)
		nearest_offer(&nearest, known);
	return fail(error, "%s has no counter %s that CUPTI " RELEASE_FORMAT " can sample%s%s%s",
		    catalogue->host.chip, stem, RELEASE_PARTS(catalogue->host.release),
		    catalogue->host.release < RELEASE_WITH_BYTES ? " (12.9 added many)" : "",
		    nearest.best ? "; the nearest is " : "", nearest.best ? nearest.best : "");
}

/* For g_free(). One profile serves a fleet, so a counter that a chip has renamed is followed. */
static char *total_of(const struct sampling_catalogue *catalogue, const char *name)
{
	static const char *const renamed[][2] = {
		{ "dram__bytes_read" SUM, "dram__bytes_op_read" SUM },
		{ "dram__bytes_write" SUM, "dram__bytes_op_write" SUM },
	};
	g_autofree char *sum = g_strconcat(name, *cupti_suffix_of(name) ? "" : SUM, NULL);

	for (size_t i = 0; i < COUNT_OF(renamed); i++)
		if (g_str_equal(sum, renamed[i][0]) && is_listed(catalogue, renamed[i][1]))
			return g_strdup(renamed[i][1]);
	return g_steal_pointer(&sum);
}

/* Some chips read a _realtime counter on the wires of another, and its plain twin on others. */
static bool plan_with_plain_twin(struct sampling_catalogue *catalogue, const char **names,
				 size_t count)
{
	bool is_planned = false;

	for (size_t i = count; !is_planned && i-- > 0;) {
		g_autoptr(GString) twin = g_string_new(names[i]);
		const char *name = names[i];

		names[i] = g_string_replace(twin, "_realtime.", ".", 1) ? twin->str : NULL;
		is_planned = names[i] && sample_plan(catalogue, names, count);
		names[i] = name;
	}
	return is_planned;
}

bool sample_plan_totals(struct sampling_catalogue *catalogue, const char *const *names,
			size_t count, GError **error)
{
	g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func(g_free);

	for (size_t i = 0; i < count; i++)
		g_ptr_array_add(owned, total_of(catalogue, names[i]));

	const char **sums = (const char **)owned->pdata;
	if (sample_plan_is_for(catalogue, sums, count))
		return true;
	for (size_t i = 0; i < count; i++)
		if (!check_total(catalogue, sums[i], error))
			return false;
	if (sample_plan(catalogue, sums, count) || plan_with_plain_twin(catalogue, sums, count))
		return true;

	size_t fitting = 0;
	while (fitting + 1 < count && sample_plan(catalogue, sums, fitting + 1))
		fitting++;
	return fail(error, "%s does not fit one pass on %s%s", names[fitting], catalogue->host.chip,
		    fitting ? ", beside the counters before it" : "");
}

bool sample_evaluate_totals(const struct sampling_catalogue *catalogue,
			    const struct counter_data *sum, double *values)
{
	size_t count;
	const char *const *names = sample_plan_names(catalogue, &count);

	return cupti_host_evaluate(&catalogue->host, sum, 0, names, count, values);
}
