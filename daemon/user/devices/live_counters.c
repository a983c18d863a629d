#include "daemon/user/devices/live_counters.h"

#include <math.h>
#include <stdio.h>

#include "daemon/backends/sampling.h"
#include "daemon/user/devices/sampled_source.h"
#include "proto/support/clock.h"
#include "proto/support/macros.h"

#define WHY_NO_ROOM "live counters have one pass, and it does not fit beside those before it"

enum form {
	FORM_COUNT,
	FORM_PER_SECOND,
	FORM_PER_CYCLE_ELAPSED,
	FORM_PER_CYCLE_ACTIVE,
	FORM_PCT_ELAPSED,
	FORM_PCT_ACTIVE,
	FORM_PEAK,
	/* These are no counters of the hardware. */
	FORM_RESOLUTION,
	FORM_ESTIMATED_FROM,
	FORM_UNSAMPLED_PARTS,
	FORM_DURATION,
};

static const char *const form_suffixes[] = {
	[FORM_COUNT] = "",
	[FORM_PER_SECOND] = ".per_second",
	[FORM_PER_CYCLE_ELAPSED] = ".per_cycle_elapsed",
	[FORM_PER_CYCLE_ACTIVE] = ".per_cycle_active",
	[FORM_PCT_ELAPSED] = ".pct_of_peak_sustained_elapsed",
	[FORM_PCT_ACTIVE] = ".pct_of_peak_sustained_active",
	[FORM_PEAK] = ".peak_sustained",
};

static const struct {
	const char *name;
	enum form form;
	struct counter_description description;
} own_names[] = {
	{ "live__resolution.pct",
	  FORM_RESOLUTION,
	  { "Ratio", "%", .description = "Share of its time in samples that held no other work" } },
	{ "live__estimated_from.sum",
	  FORM_ESTIMATED_FROM,
	  { "Counter", "",
	    .description = "Launches behind its estimate; 0 if the values are its own" } },
	/* Definitions put it into a maximum, to say that they have left parts out. */
	{ "live__unsampled_parts.avg.pct_of_peak_sustained_elapsed",
	  FORM_UNSAMPLED_PARTS,
	  { "Throughput", "%", "", .approximate = "live counters sample only its main parts" } },
};

enum input {
	INPUT_COUNT,
	INPUT_ACTIVE_CYCLES,
	INPUT_ACTIVE_PEAK,
	INPUT_PEAK,
	INPUT_UNIT_PEAK,
	INPUT_HERTZ,
	INPUT_KINDS
};

/* How a name's value follows from a row. */
struct recipe {
	enum form form;
	bool is_mean;
	/* It counts the cycles that pass, whatever runs. */
	bool is_clock;
	double tracing_bias;
	/* NULL where it needs none. They last as long as the source. */
	const char *inputs[INPUT_KINDS];
	guint places[INPUT_KINDS];
};

struct live_counters {
	struct sampled_source base;
	const char *chip;
	GStringChunk *strings;
	/* What the names that were described so far need. It fits one pass. */
	GPtrArray *claimed;
	struct live_columns columns;
	/* One for each planned name. */
	GArray *recipes;
};

static const char *join(struct live_counters *counters, const char *first, const char *second)
{
	g_autofree char *name = g_strconcat(first, second, NULL);

	return g_string_chunk_insert_const(counters->strings, name);
}

static bool can_sample(struct live_counters *counters, const char *name)
{
	return !counters->base.backend->sampling->why_not_sampled(counters->base.catalogue, name);
}

static const char *choose_stem(struct live_counters *counters, const char *stem)
{
	g_autofree char *twin = counters->base.backend->sampling->live_twin(counters->chip, stem);

	return join(counters,
		    twin && can_sample(counters, join(counters, twin, ".sum")) ? twin : stem, "");
}

static void choose_inputs(struct live_counters *counters, const char *stem, struct recipe *recipe)
{
	g_autofree char *unit = g_strndup(stem, strstr(stem, "__") - stem);
	const char *sampled = choose_stem(counters, stem);
	bool is_of_active =
		recipe->form == FORM_PER_CYCLE_ACTIVE || recipe->form == FORM_PCT_ACTIVE;
	bool is_plain = !recipe->is_mean && recipe->form <= FORM_PER_SECOND;

	recipe->is_clock = g_str_has_suffix(stem, "__cycles_elapsed");
	recipe->tracing_bias = counters->base.backend->sampling->tracing_bias(counters->chip, stem);
	if (!recipe->is_clock)
		recipe->inputs[INPUT_COUNT] = join(counters, sampled, ".sum");
	if (!is_plain || recipe->is_clock) {
		recipe->inputs[INPUT_PEAK] = join(counters, sampled, ".sum.peak_sustained");
		recipe->inputs[INPUT_UNIT_PEAK] = join(counters, sampled, ".avg.peak_sustained");
		recipe->inputs[INPUT_HERTZ] =
			join(counters, unit, "__cycles_elapsed.avg.per_second");
	}
	if (is_of_active) {
		recipe->inputs[INPUT_ACTIVE_CYCLES] = join(counters, unit, "__cycles_active.sum");
		recipe->inputs[INPUT_ACTIVE_PEAK] =
			join(counters, unit, "__cycles_active.sum.peak_sustained");
	}
}

/* False unless the name is a sum or a mean of a counter, or follows from one. */
static bool make_recipe(struct live_counters *counters, const char *name, struct recipe *recipe)
{
	const char *unit_end = strstr(name, "__");
	const char *rollup = unit_end ? strchr(unit_end, '.') : NULL;

	*recipe = (struct recipe){ .form = FORM_DURATION };
	for (size_t i = 0; i < COUNT_OF(own_names); i++)
		if (g_str_equal(name, own_names[i].name))
			recipe->form = own_names[i].form;
	if (recipe->form != FORM_DURATION ||
	    !g_strcmp0(name, counters->base.backend->duration_counter))
		return true;
	if (!rollup || !(g_str_has_prefix(rollup, ".sum") || g_str_has_prefix(rollup, ".avg")))
		return false;

	g_autofree char *stem = g_strndup(name, rollup - name);
	for (enum form form = 0; form < COUNT_OF(form_suffixes); form++) {
		if (!g_str_equal(rollup + strlen(".sum"), form_suffixes[form]))
			continue;
		*recipe = (struct recipe){ form, .is_mean = g_str_has_prefix(rollup, ".avg") };
		choose_inputs(counters, stem, recipe);
		return true;
	}
	return false;
}

static guint add_name(GPtrArray *names, const char *name)
{
	guint place = names->len;

	if (!g_ptr_array_find(names, name, &place))
		g_ptr_array_add(names, (char *)name);
	return place;
}

/* Returns why the recipe's inputs cannot be had beside the earlier ones, or NULL. */
static const char *claim(struct live_counters *counters, const struct recipe *recipe)
{
	GPtrArray *claimed = counters->claimed;
	guint before = claimed->len;
	const char *why = NULL;

	for (size_t i = 0; !why && i < INPUT_KINDS; i++) {
		const char *input = recipe->inputs[i];

		if (input && !g_ptr_array_find(claimed, input, NULL))
			why = counters->base.backend->sampling->why_not_sampled(
				counters->base.catalogue, input);
		if (input && !why)
			add_name(claimed, input);
	}
	if (!why && claimed->len > before &&
	    !counters->base.backend->sampling->fit_one_pass(
		    counters->base.catalogue, (const char **)claimed->pdata, claimed->len))
		why = WHY_NO_ROOM;
	if (why)
		g_ptr_array_set_size(claimed, (int)before);
	return why;
}

static bool describe(struct counter_source *source, const char *name,
		     struct counter_description *description)
{
	struct live_counters *counters = (struct live_counters *)source;
	struct recipe recipe;

	for (size_t i = 0; i < COUNT_OF(own_names); i++) {
		if (g_str_equal(name, own_names[i].name)) {
			*description = own_names[i].description;
			return true;
		}
	}
	if (!counters->base.known->operations->describe(counters->base.known, name, description))
		return false;
	description->why_withdrawn =
		make_recipe(counters, name, &recipe) ? claim(counters, &recipe) : WHY_NOT_SAMPLED;
	if (isnan(recipe.tracing_bias))
		description->approximate = "it includes the few that tracing adds to each warp";
	return !description->why_withdrawn;
}

static void place_inputs(struct live_counters *counters, enum input first, enum input end)
{
	for (guint i = 0; i < counters->recipes->len; i++) {
		struct recipe *recipe = &g_array_index(counters->recipes, struct recipe, i);

		for (enum input input = first; input < end; input++)
			if (recipe->inputs[input])
				recipe->places[input] =
					add_name(counters->columns.names, recipe->inputs[input]);
	}
}

static bool plan(struct counter_source *source, const char **names, size_t count,
		 struct pass_plan *result, GError **error)
{
	struct live_counters *counters = (struct live_counters *)source;
	(void)error;

	g_array_set_size(counters->recipes, count);
	for (size_t i = 0; i < count; i++)
		make_recipe(counters, names[i],
			    &g_array_index(counters->recipes, struct recipe, i));
	add_name(counters->columns.names, counters->claimed->pdata[0]);
	place_inputs(counters, INPUT_COUNT, INPUT_ACTIVE_PEAK);
	counters->columns.counts = counters->columns.names->len;
	place_inputs(counters, INPUT_ACTIVE_PEAK, INPUT_KINDS);
	*result = (struct pass_plan){ .passes = 1, .is_live = true };
	return true;
}

static double value_of(const struct recipe *recipe, const struct live_reading *reading)
{
	double in[INPUT_KINDS], seconds = reading->duration_ns / NS_PER_SECOND;

	for (size_t i = 0; i < INPUT_KINDS; i++)
		in[i] = recipe->inputs[i] && reading->row ? reading->row[recipe->places[i]] : NAN;

	double elapsed = in[INPUT_HERTZ] * seconds;
	double active = in[INPUT_ACTIVE_CYCLES] / in[INPUT_ACTIVE_PEAK];
	double units = recipe->is_mean ? in[INPUT_PEAK] / in[INPUT_UNIT_PEAK] : 1;
	double added = isnan(recipe->tracing_bias) ? 0 : recipe->tracing_bias * reading->warps;
	double sum = recipe->is_clock ? elapsed * in[INPUT_PEAK] : in[INPUT_COUNT] - added;
	const double values[] = {
		[FORM_COUNT] = round(sum) / units,
		[FORM_PER_SECOND] = sum / units / seconds,
		[FORM_PER_CYCLE_ELAPSED] = sum / units / elapsed,
		[FORM_PER_CYCLE_ACTIVE] = sum / units / active,
		[FORM_PCT_ELAPSED] = 100 * sum / in[INPUT_PEAK] / elapsed,
		[FORM_PCT_ACTIVE] = 100 * sum / in[INPUT_PEAK] / active,
		[FORM_PEAK] = in[INPUT_PEAK] / units,
		[FORM_RESOLUTION] = reading->resolution_pct,
		[FORM_ESTIMATED_FROM] = reading->row ? reading->estimated_from : NAN,
		[FORM_UNSAMPLED_PARTS] = 0,
		[FORM_DURATION] = reading->duration_ns,
	};

	return isfinite(values[recipe->form]) && !(sum < 0) ? values[recipe->form] : NAN;
}

void live_counters_evaluate(const struct counter_source *source, const struct live_reading *reading,
			    double *values)
{
	const GArray *recipes = ((const struct live_counters *)source)->recipes;

	for (guint i = 0; i < recipes->len; i++)
		values[i] = value_of(&g_array_index(recipes, struct recipe, i), reading);
}

const struct live_columns *live_counters_columns(const struct counter_source *source)
{
	return &((const struct live_counters *)source)->columns;
}

static void destroy(struct counter_source *source)
{
	struct live_counters *counters = (struct live_counters *)source;

	sampled_source_close(&counters->base);
	g_string_chunk_free(counters->strings);
	g_ptr_array_unref(counters->claimed);
	g_ptr_array_unref(counters->columns.names);
	g_array_unref(counters->recipes);
	g_free(counters);
}

struct counter_source *live_counters_open(const struct backend_setup *usable,
					  const Acu__DeviceReport *device, GError **error)
{
	static const struct counter_operations operations = {
		.describe = describe,
		.list_stems = sampled_source_list_stems,
		.list_suffixes = sampled_source_list_suffixes,
		.plan = plan,
		.destroy = destroy,
	};
	const struct sampling_operations *sampling = usable->backend->sampling;
	struct live_counters *counters = g_new(struct live_counters, 1);

	*counters = (struct live_counters){
		.base.source.operations = &operations,
		.chip = g_intern_string(device->chip),
		.strings = g_string_chunk_new(BUFSIZ),
		.claimed = g_ptr_array_new(),
		.columns.names = g_ptr_array_new(),
		.recipes = g_array_new(false, false, sizeof(struct recipe)),
	};
	if (!sampled_source_open(&counters->base, usable, device, error)) {
		destroy(&counters->base.source);
		return NULL;
	}
	add_name(counters->claimed, join(counters, sampling->activity_stem, ".sum"));
	return &counters->base.source;
}
