#include "daemon/backends/cupti/cupti_sources.h"

#include <math.h>
#include <stdio.h>

#include "daemon/backends/cupti/combiner.h"
#include "daemon/backends/cupti/cupti_host.h"
#include "daemon/backends/cupti/fast_counters.h"
#include "daemon/backends/cupti/pass_order.h"

/* Those that the shipped definitions are checked against, and the smaller ones of their kinds. */
#define FAMILIAR_CHIPS "^(GA10|AD10|GH10|GB1[01]|GB20)[0-9]$"
/* One that every chip has. */
#define CONTEXT_COUNTER "sm__cycles_elapsed.sum"

struct cupti_counters {
	struct counter_source source;
	struct cupti_host host;
	const char *library_path;
	/* Opened on first use. Then either is set. */
	struct combiner *combiner;
	GError *why_no_combiner;
	/* The hardware units, such as "nvlrx", whose counters are withdrawn. */
	GPtrArray *withdrawn_units;
	GStringChunk *strings;
	bool has_guard;
	/* The guard, then `names` in the order in which they are scheduled. */
	const char **guarded_names;
	/* Of those, how many have the first pass to themselves. 0 if that is left to CUPTI. */
	size_t first_count;
	const char **names;
	/* With passes missing, CUPTI gives a throughput as the maximum of the parts it has. */
	bool *needs_all_passes;
	size_t count;
	struct fast_counters fast;
	/* Of all plans that were made. */
	GPtrArray *configurations;
};

static const char *portable_unit_word(const char *word)
{
	static const char *const renamed[][2] = {
		{ "nanosecond", "nsecond" }, { "percent", "%" },      { "instruction", "inst" },
		{ "_cycle", "cycle" },       { "_sector", "sector" }, { "_cyclewarp", "warp" },
		{ "math_op", "op" },
	};

	for (size_t i = 0; i < COUNT_OF(renamed); i++)
		if (g_str_has_suffix(word, renamed[i][0]))
			return renamed[i][1];
	return word;
}

static void append_rate(GString *portable, const char *suffix, const char *stem_unit)
{
	bool is_per_cycle =
		strstr(suffix, ".per_cycle") || g_str_has_suffix(suffix, ".peak_sustained");

	if (strstr(suffix, ".per_second"))
		g_string_append(portable, "/second");
	else if (is_per_cycle && g_str_equal(portable->str, "cycle"))
		g_string_truncate(portable, 0);
	else if (is_per_cycle && !strstr(stem_unit, "_cycle"))
		g_string_append(portable, "/cycle");
}

/* CUPTI gives the unit of the whole name up to 13.0, and from then on that of its stem. */
static const char *portable_unit(struct cupti_counters *counters, const char *name,
				 const char *unit)
{
	const char *suffix = cupti_suffix_of(name);

	/* For a ratio, CUPTI gives the unit of just one of its two counters. */
	if (strstr(suffix, ".pct") || g_str_equal(suffix, ".ratio"))
		return strstr(suffix, ".pct") ? "%" : "";

	g_auto(GStrv) words = g_strsplit(unit ? unit : "", "/", -1);
	g_autoptr(GString) joined = g_string_new(NULL);
	for (char **word = words; *word; word++)
		g_string_append_printf(joined, "%s%s", word == words ? "" : "/",
				       portable_unit_word(*word));
	if (counters->host.release > 13000)
		append_rate(joined, suffix, unit ? unit : "");
	return g_string_chunk_insert_const(counters->strings, g_strdelimit(joined->str, " ", '_'));
}

static void list_suffixes(struct counter_source *source, const char *stem, GPtrArray *suffixes)
{
	struct cupti_counters *counters = (struct cupti_counters *)source;
	guint first = suffixes->len;

	cupti_host_list_suffixes(&counters->host, stem, suffixes);
	for (guint i = first; i < suffixes->len; i++)
		suffixes->pdata[i] =
			g_string_chunk_insert_const(counters->strings, suffixes->pdata[i]);
}

static const char *unit_of(struct cupti_counters *counters, const char *name)
{
	g_autofree char *unit = g_strndup(name, strcspn(name, "_"));

	return g_string_chunk_insert_const(counters->strings, unit);
}

static bool describe(struct counter_source *source, const char *name,
		     struct counter_description *description)
{
	static const char *const types[] = { [CUPTI_METRIC_TYPE_COUNTER] = "Counter",
					     [CUPTI_METRIC_TYPE_RATIO] = "Ratio",
					     [CUPTI_METRIC_TYPE_THROUGHPUT] = "Throughput" };
	struct cupti_counters *counters = (struct cupti_counters *)source;
	CUpti_Profiler_Host_GetMetricProperties_Params properties;

	if (!cupti_host_lists(&counters->host, name) ||
	    !cupti_host_look_up(&counters->host, name, &properties))
		return false;
	if (g_ptr_array_find(counters->withdrawn_units, unit_of(counters, name), NULL)) {
		description->why_withdrawn =
			"CUPTI cannot collect it together with the others; ask for it by itself";
		return false;
	}
	description->type = types[properties.metricType];
	/* A peak is a property of the chip, and is there without counting. */
	description->needs_patched_code =
		strstr(name, "_sass_") && !strstr(name, ".peak_sustained");
	description->unit = portable_unit(counters, name, properties.pDimUnit);
	description->description = g_string_chunk_insert_const(
		counters->strings, properties.pDescription ? properties.pDescription : "");
	return true;
}

static void list_stems(struct counter_source *source, GPtrArray *stems)
{
	struct cupti_counters *counters = (struct cupti_counters *)source;
	g_autoptr(GPtrArray) all = g_ptr_array_new();

	cupti_host_list_stems(&counters->host, all);
	/* Names with a dot are sampling groups' copies of other counters. */
	for (guint i = 0; i < all->len; i++)
		if (!strchr(all->pdata[i], '.'))
			g_ptr_array_add(stems, g_string_chunk_insert_const(counters->strings,
									   all->pdata[i]));
}

/*
 * The guard. It goes first, so that it lands in the first pass. Blackwell reaches the host through
 * a cache of its own, past the counters of the other.
 */
static const char *host_access_counter(const struct cupti_host *host)
{
	static const char own_cache[] = "syslts__t_sectors_srcunit_tex_aperture_sysmem.sum";

	return cupti_host_lists(host, own_cache) ? own_cache
						 : "lts__t_sectors_srcunit_tex_aperture_sysmem.sum";
}

static void remember_names(struct cupti_counters *counters, const char **names, size_t count,
			   bool may_end_after_first)
{
	CUpti_Profiler_Host_GetMetricProperties_Params properties;
	GPtrArray *ordered = g_ptr_array_new();

	g_ptr_array_add(ordered, (char *)host_access_counter(&counters->host));
	if (may_end_after_first &&
	    !(cupti_host_plan(&counters->host, names, count, NULL) && counters->host.passes == 1))
		pass_order_add_essentials(&counters->host, names, count, ordered);
	counters->first_count = ordered->len > 1 ? ordered->len : 0;
	pass_order_add_rest(names, count, counters->first_count, ordered);
	g_free(counters->names);
	counters->names = g_memdup2(names, count * sizeof(*names));
	counters->needs_all_passes = g_renew(bool, counters->needs_all_passes, count);
	counters->count = count;
	for (size_t i = 0; i < count; i++) {
		guint place;

		counters->needs_all_passes[i] =
			cupti_host_look_up(&counters->host, names[i], &properties) &&
			properties.metricType == CUPTI_METRIC_TYPE_THROUGHPUT &&
			g_ptr_array_find(ordered, names[i], &place) &&
			place >= counters->first_count;
	}
	g_free(counters->guarded_names);
	counters->guarded_names = (const char **)g_ptr_array_free(ordered, false);
}

static bool make_plan(struct cupti_counters *counters, const char *const *names, size_t count,
		      size_t first_count, struct pass_plan *result, GError **error)
{
	struct cupti_host *host = &counters->host;

	if (!cupti_host_plan_in_two(host, names, count, first_count ? first_count : count, error))
		return false;
	result->passes = host->passes;
	result->configuration = host->configuration;
	result->configuration_bytes = host->configuration_bytes;
	result->names = names;
	result->name_count = count;
	g_ptr_array_add(counters->configurations, g_steal_pointer(&host->configuration));
	return true;
}

static bool schedule(struct cupti_counters *counters, bool with_guard, struct pass_plan *result,
		     GError **error)
{
	counters->has_guard = with_guard;
	return make_plan(
		counters, counters->guarded_names + !with_guard, counters->count + with_guard,
		counters->first_count ? counters->first_count - !with_guard : 0, result, error);
}

static bool plan(struct counter_source *source, const char **names, size_t count,
		 struct pass_plan *result, GError **error)
{
	struct cupti_counters *counters = (struct cupti_counters *)source;

	remember_names(counters, names, count, result->may_end_after_first);
	if (!schedule(counters, true, result, NULL))
		return schedule(counters, false, result, error);

	/* The guard serves replay, so it must not be what makes a replay necessary. */
	if (result->passes != 2 || result->is_replayed_anyway)
		return true;
	result->omits_guard = schedule(counters, false, result, NULL) && result->passes == 1;
	return result->omits_guard || schedule(counters, true, result, error);
}

static bool plan_guard(struct counter_source *source, struct pass_plan *result)
{
	struct cupti_counters *counters = (struct cupti_counters *)source;

	return counters->has_guard &&
	       make_plan(counters, counters->guarded_names, 1, 0, result, NULL);
}

static bool plan_fast(struct counter_source *source, struct pass_plan *result)
{
	struct cupti_counters *counters = (struct cupti_counters *)source;
	struct fast_counters *fast = &counters->fast;

	return fast_counters_choose(fast, &counters->host, counters->names, counters->count) &&
	       make_plan(counters, (const char *const *)fast->names->pdata, fast->names->len, 0,
			 result, NULL);
}

static bool go_together(struct cupti_counters *counters, const char *first, const char *second)
{
	return cupti_host_accepts(&counters->host, (const char *[]){ first, second }, 2, NULL);
}

/* Units that serve the whole device, such as its links, and those of a context do not mix. */
static bool withdraw_conflicts(struct counter_source *source)
{
	struct cupti_counters *counters = (struct cupti_counters *)source;
	g_autoptr(GPtrArray) of_context = g_ptr_array_new();
	g_autoptr(GPtrArray) of_device = g_ptr_array_new();
	size_t device_count = 0;

	for (size_t i = 0; i < counters->count; i++) {
		void *unit = (void *)unit_of(counters, counters->names[i]);

		if (!g_ptr_array_find(of_context, unit, NULL) &&
		    !g_ptr_array_find(of_device, unit, NULL))
			g_ptr_array_add(go_together(counters, CONTEXT_COUNTER, counters->names[i])
						? of_context
						: of_device,
					unit);
		device_count += g_ptr_array_find(of_device, unit, NULL);
	}
	g_ptr_array_extend(counters->withdrawn_units,
			   2 * device_count > counters->count ? of_context : of_device, NULL, NULL);
	return of_context->len && of_device->len;
}

static void drop_unsound(const struct cupti_counters *counters, const struct counter_data *data,
			 double *values)
{
	for (size_t i = 0; i < counters->count; i++)
		if (!isfinite(values[i]) ||
		    (!data->has_all_passes && counters->needs_all_passes[i]))
			values[i] = NAN;
}

static bool evaluate(struct counter_source *source, const struct counter_data *data, size_t launch,
		     double *values)
{
	const struct cupti_counters *counters = (struct cupti_counters *)source;

	if (!cupti_host_evaluate(&counters->host, data, launch, counters->names, counters->count,
				 values))
		return false;
	drop_unsound(counters, data, values);
	return true;
}

static bool evaluate_fast(struct counter_source *source, const struct counter_data *data,
			  size_t launch, double *values, struct fingerprint *fingerprint)
{
	const struct cupti_counters *counters = (struct cupti_counters *)source;

	if (!fast_counters_evaluate(&counters->fast, &counters->host, data, launch, counters->names,
				    counters->count, values, fingerprint))
		return false;
	drop_unsound(counters, data, values);
	return true;
}

static bool spared_host_memory(struct counter_source *source, const struct counter_data *data,
			       size_t launch)
{
	const struct cupti_counters *counters = (struct cupti_counters *)source;
	double sectors = NAN;

	return counters->has_guard &&
	       cupti_host_evaluate(&counters->host, data, launch, counters->guarded_names, 1,
				   &sectors) &&
	       sectors == 0;
}

static const char *why_no_merging(struct counter_source *source)
{
	struct cupti_counters *counters = (struct cupti_counters *)source;

	if (!counters->combiner && !counters->why_no_combiner)
		counters->combiner =
			combiner_open(counters->library_path, &counters->why_no_combiner);
	return counters->combiner ? NULL : counters->why_no_combiner->message;
}

static bool merge(struct counter_source *source, GByteArray *merged,
		  const struct counter_data *data, size_t launch)
{
	return !why_no_merging(source) &&
	       combiner_merge(((struct cupti_counters *)source)->combiner, merged, data, launch);
}

static void destroy(struct counter_source *source)
{
	struct cupti_counters *counters = (struct cupti_counters *)source;

	cupti_host_close(&counters->host);
	fast_counters_finish(&counters->fast);
	g_ptr_array_unref(counters->configurations);
	g_ptr_array_unref(counters->withdrawn_units);
	g_string_chunk_free(counters->strings);
	g_free(counters->guarded_names);
	g_free(counters->names);
	g_free(counters->needs_all_passes);
	g_free(counters->combiner);
	g_clear_error(&counters->why_no_combiner);
	g_free(counters);
}

struct counter_source *cupti_counters_open(const struct backend_setup *setup,
					   const Acu__DeviceReport *device, GError **error)
{
	static const struct counter_operations operations = {
		.describe = describe,
		.list_stems = list_stems,
		.list_suffixes = list_suffixes,
		.plan = plan,
		.withdraw_conflicts = withdraw_conflicts,
		.evaluate = evaluate,
		.spared_host_memory = spared_host_memory,
		.plan_guard = plan_guard,
		.plan_fast = plan_fast,
		.evaluate_fast = evaluate_fast,
		.why_no_merging = why_no_merging,
		.merge = merge,
		.destroy = destroy,
	};
	struct cupti_counters *counters = g_new0(struct cupti_counters, 1);

	counters->source.operations = &operations;
	counters->withdrawn_units = g_ptr_array_new();
	counters->configurations = g_ptr_array_new_with_free_func(g_free);
	counters->strings = g_string_chunk_new(BUFSIZ);
	counters->library_path = setup->tools_library;
	if (!cupti_host_open(&counters->host, setup->tools_library, device->chip,
			     CUPTI_PROFILER_TYPE_RANGE_PROFILER, error)) {
		destroy(&counters->source);
		return NULL;
	}

	g_autofree char *why =
		g_strdup_printf("CUPTI " RELEASE_FORMAT " lists no such counter for %s",
				RELEASE_PARTS(counters->host.release), device->chip);
	counters->source.why_unlisted = g_string_chunk_insert(counters->strings, why);
	counters->source.is_unfamiliar = counters->host.release > RELEASE_NEWEST ||
					 !g_regex_match_simple(FAMILIAR_CHIPS, device->chip, 0, 0);
	return &counters->source;
}
