#include "daemon/user/metrics/resolver.h"

#include <math.h>
#include <stdio.h>

#include "daemon/user/metrics/suggestion.h"
#include "proto/protocol.h"
#include "proto/support/macros.h"

#define DEFINITION_MAX_DEPTH 32
#define LIVE_PREFIX "live__"

struct resolver {
	struct resolver_inputs inputs;
	GHashTable *definitions;
	/* By name. A name has a native meaning and may have a defined one that uses it. */
	GHashTable *native;
	GHashTable *defined;
	/* Apart from those, as a definition that reads such a name has other alternatives. */
	GHashTable *unknown;
	/* The names being resolved, outermost first. */
	GPtrArray *path;
	GPtrArray *owned;
	GStringChunk *strings;
};

static const char *keep(struct resolver *resolver, const char *text)
{
	return g_string_chunk_insert_const(resolver->strings, text);
}

PRINTF_LIKE(2) static const char *keep_printf(struct resolver *resolver, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	return keep(resolver, text);
}

static struct metric *metric_create(struct resolver *resolver, const char *name)
{
	struct metric *metric = g_new(struct metric, 1);

	*metric = (struct metric){ .name = keep(resolver, name),
				   .type = "Counter",
				   .unit = "",
				   .description = "",
				   .approximate = "" };
	g_ptr_array_add(resolver->owned, metric);
	return metric;
}

static void metric_destroy(void *data)
{
	struct metric *metric = data;

	expression_destroy(metric->expression);
	if (metric->operands)
		g_ptr_array_unref(metric->operands);
	g_free(metric);
}

static struct metric *mistake(struct resolver *resolver, const char *name, const char *why)
{
	struct metric *metric = metric_create(resolver, name);

	metric->why_unavailable = why;
	metric->is_mistake = true;
	return metric;
}

static bool resolve_launch(const struct resolver *resolver, struct metric *metric)
{
	for (enum launch_metric i = 0; i < LAUNCH_METRIC_COUNT; i++) {
		if (!g_str_equal(metric->name, launch_metrics[i].name))
			continue;
		metric->launch_metric = i;
		metric->needs_device = true;
		metric->unit = launch_metrics[i].unit;
		metric->description = launch_metrics[i].description;
		if (launch_metric_is_available(i, resolver->inputs.limits))
			metric->kind = METRIC_LAUNCH;
		else
			metric->why_unavailable = "this hardware reports no occupancy limits";
		return true;
	}
	return false;
}

static void resolve_attribute(const struct resolver *resolver, struct metric *metric)
{
	metric->constant =
		device_attribute(resolver->inputs.device, metric->name + strlen(ATTRIBUTE_PREFIX));
	metric->description = "As the driver reports it";
	metric->needs_device = true;
	if (isnan(metric->constant))
		metric->why_unavailable = "the driver reports no such attribute";
	else
		metric->kind = METRIC_CONSTANT;
}

static void resolve_counter(const struct resolver *resolver, struct metric *metric)
{
	struct counter_source *counters = resolver->inputs.counters;
	struct counter_description found = { 0 };

	if (!counters) {
		metric->why_unavailable = resolver->inputs.why_no_counters;
	} else if (counters->operations->describe(counters, metric->name, &found)) {
		metric->kind = METRIC_COUNTER;
		metric->type = found.type;
		metric->unit = found.unit;
		metric->description = found.description;
		metric->approximate = found.approximate ? found.approximate : "";
		metric->needs_patched_code = found.needs_patched_code;
	} else {
		if (g_str_has_prefix(metric->name, LIVE_PREFIX))
			found.why_withdrawn = "only --live gives it";
		metric->is_withdrawn = found.why_withdrawn != NULL;
		metric->why_unavailable =
			found.why_withdrawn ? found.why_withdrawn : counters->why_unlisted;
	}
}

static void resolve_duration(const struct resolver *resolver, struct metric *metric)
{
	struct counter_source *counters = resolver->inputs.counters;
	struct counter_description found = { 0 };

	metric->kind = METRIC_DURATION;
	metric->unit = "nsecond";
	metric->description = "Time from the start of the launch to its end";
	if (counters && resolver->inputs.duration_counter &&
	    counters->operations->describe(counters, resolver->inputs.duration_counter, &found) &&
	    found.approximate)
		metric->approximate = found.approximate;
}

/* The busiest unit's count is divided by the mean unit's cycles, so it can pass the peak. */
static bool is_of_busiest_unit(const char *name)
{
	return strstr(name, ".max.");
}

/* The greatest value that follows from the name's suffix, as a formula, or NULL. */
static const char *maximum_of(const char *name)
{
	if (strstr(name, ".pct_of_peak_"))
		return is_of_busiest_unit(name) ? NULL : "100";
	/* Other names in .pct are a hundred times a ratio that has no limit, such as a latency. */
	if (!strstr(name, "_hit_rate.") && !strstr(name, "_per_warp_active."))
		return NULL;
	return g_str_has_suffix(name, ".pct")     ? "100"
	       : g_str_has_suffix(name, ".ratio") ? "1"
						  : NULL;
}

/* For a counter's rate per cycle: the name of its peak, for g_free(). Otherwise NULL. */
static char *peak_of(const char *name)
{
	const char *rate = strstr(name, ".per_cycle_");

	return rate && !is_of_busiest_unit(name)
		       ? g_strdup_printf("%.*s.peak_sustained", (int)(rate - name), name)
		       : NULL;
}

/* NOLINTBEGIN(misc-no-recursion): bounded by DEFINITION_MAX_DEPTH */
static const struct metric *find(struct resolver *resolver, const char *name);
static const struct metric *find_native(struct resolver *resolver, const char *name);
static struct metric *try_alternative(struct resolver *resolver, const char *name,
				      const char *formula, const char *suffix);

/* `stated` is a definition's Maximum, or "". One that this device cannot give bounds nothing. */
static void resolve_maximum(struct resolver *resolver, struct metric *metric, const char *stated)
{
	const char *formula = *stated ? stated : maximum_of(metric->name);
	g_autofree char *peak = metric->kind == METRIC_COUNTER ? peak_of(metric->name) : NULL;

	if (metric->kind == METRIC_UNAVAILABLE || (!formula && !peak))
		return;

	const struct metric *maximum =
		formula ? try_alternative(resolver, metric->name, formula, "")
			: find_native(resolver, peak);
	if (maximum->kind != METRIC_UNAVAILABLE) {
		metric->maximum = maximum;
	} else if (maximum->is_mistake) {
		metric->kind = METRIC_UNAVAILABLE;
		metric->is_mistake = true;
		metric->why_unavailable =
			keep_printf(resolver, "in its Maximum, %s", maximum->why_unavailable);
	}
}

static const struct metric *find_native(struct resolver *resolver, const char *name)
{
	struct metric *metric = g_hash_table_lookup(resolver->native, name);

	if (metric)
		return metric;
	metric = metric_create(resolver, name);
	g_hash_table_insert(resolver->native, (char *)metric->name, metric);

	if (g_str_equal(name, DURATION_METRIC) || g_str_equal(name, NATIVE_DURATION_METRIC) ||
	    !g_strcmp0(name, resolver->inputs.duration_counter)) {
		resolve_duration(resolver, metric);
	} else if (g_str_has_prefix(name, ATTRIBUTE_PREFIX)) {
		resolve_attribute(resolver, metric);
	} else if (!resolve_launch(resolver, metric)) {
		resolve_counter(resolver, metric);
		resolve_maximum(resolver, metric, "");
	}
	return metric;
}

/* `suffix` is what follows the stem, if only the stem is defined. */
static const Acu__MetricDefinition *find_definition(const struct resolver *resolver,
						    const char *name, const char **suffix)
{
	const Acu__MetricDefinition *exact = g_hash_table_lookup(resolver->definitions, name);

	*suffix = exact ? "" : strchrnul(name, '.');
	if (exact || !**suffix)
		return exact;

	g_autofree char *stem = g_strndup(name, *suffix - name);
	return g_hash_table_lookup(resolver->definitions, stem);
}

/* A sum of maxima is not the maximum of the sums, and a percentage must not be added or scaled. */
static bool suits_formula(const char *suffix, const char *formula)
{
	if (strstr(suffix, "pct"))
		return !strpbrk(formula, "+-*/");
	return !strpbrk(formula, "+-") || (!strstr(suffix, ".max") && !strstr(suffix, ".min"));
}

static const char *describe_cycle(struct resolver *resolver, guint start, const char *name)
{
	g_autoptr(GString) text = g_string_new("its definition is circular: ");

	for (guint i = start; i < resolver->path->len; i++)
		g_string_append_printf(text, "%s -> ", (char *)resolver->path->pdata[i]);
	return keep(resolver, g_string_append(text, name)->str);
}

static const struct metric *find_operand(struct resolver *resolver, const char *user,
					 const char *name)
{
	static const char *const roll_ups[] = { "_sum", "_avg", "_min", "_max" };
	const struct metric *operand =
		g_str_equal(name, user) ? find_native(resolver, name) : find(resolver, name);

	if (operand->kind != METRIC_UNAVAILABLE || strchr(name, '.'))
		return operand;

	/* Section files in the wild write x_sum for x.sum. */
	for (size_t i = 0; i < COUNT_OF(roll_ups); i++) {
		if (g_str_has_suffix(name, roll_ups[i])) {
			g_autofree char *dotted = g_strdup(name);

			*strrchr(dotted, '_') = '.';
			return find(resolver, dotted);
		}
	}
	return operand;
}

static struct metric *try_alternative(struct resolver *resolver, const char *name,
				      const char *formula, const char *suffix)
{
	g_autoptr(GError) error = NULL;
	struct expression *expression = expression_parse(formula, &error);

	if (!expression)
		return mistake(
			resolver, name,
			keep_printf(resolver, "its expression is malformed: %s", error->message));

	struct metric *metric = metric_create(resolver, name);
	size_t count = expression_operand_count(expression);
	metric->expression = expression;
	metric->operands = g_ptr_array_new();
	if (!suits_formula(suffix, formula)) {
		metric->why_unavailable = "it is computed in a way that this suffix does not allow";
		return metric;
	}
	for (size_t i = 0; i < count; i++) {
		g_autofree char *wanted =
			g_strconcat(expression_operand(expression, i), suffix, NULL);
		const struct metric *operand = find_operand(resolver, name, wanted);

		if (operand->kind == METRIC_UNAVAILABLE) {
			metric->why_unavailable = operand->why_unavailable;
			metric->is_mistake = operand->is_mistake;
			metric->needs_device = operand->needs_device;
			metric->is_withdrawn = operand->is_withdrawn;
			metric->missing_operand = operand->name;
			return metric;
		}
		g_ptr_array_add(metric->operands, (void *)operand);
	}
	metric->kind = METRIC_COMPUTED;
	metric->formula = !*suffix ? formula
			  : count == 1 && g_str_equal(formula, expression_operand(expression, 0))
				  ? keep_printf(resolver, "%s%s", formula, suffix)
				  : keep_printf(resolver, "(%s)%s", formula, suffix);
	return metric;
}

static void inherit_from_operands(struct resolver *resolver, struct metric *metric)
{
	for (guint i = 0; i < metric->operands->len; i++) {
		const struct metric *operand = metric->operands->pdata[i];

		if (!strstr(metric->approximate, operand->approximate))
			metric->approximate =
				keep_printf(resolver, "%s%s%s", metric->approximate,
					    *metric->approximate ? "; " : "", operand->approximate);
	}
	if (!metric->operands->len)
		return;

	/* Only a plain sum or choice is sure to keep its operands' unit. */
	const struct metric *first = metric->operands->pdata[0];
	metric->type =
		g_str_has_suffix(metric->name, ".pct") || g_str_has_suffix(metric->name, ".ratio")
			? "Ratio"
			: first->type;
	if (!*metric->unit && !strpbrk(metric->formula, "*/"))
		metric->unit = first->unit;
}

static const char *unit_with_suffix(struct resolver *resolver, const char *unit, const char *suffix)
{
	if (!*unit || !*suffix)
		return unit;
	if (strstr(suffix, ".per_second"))
		return keep_printf(resolver, "%s/second", unit);
	if (strstr(suffix, ".per_cycle") || g_str_has_suffix(suffix, ".peak_sustained"))
		return keep_printf(resolver, "%s/cycle", unit);
	return unit;
}

static const char *description_with_suffix(struct resolver *resolver, const char *description,
					   const char *suffix)
{
	const char *rate = strstr(suffix, ".per_second")  ? "second"
			   : strstr(suffix, ".per_cycle") ? "cycle"
							  : NULL;

	return rate && *description ? keep_printf(resolver, "%s, per %s", description, rate)
				    : description;
}

static const struct metric *resolve_defined(struct resolver *resolver, const char *name,
					    const Acu__MetricDefinition *definition,
					    const char *suffix)
{
	struct metric *metric = NULL;

	if (g_str_has_prefix(definition->requires, ATTRIBUTE_PREFIX) &&
	    device_attribute(resolver->inputs.device,
			     definition->requires + strlen(ATTRIBUTE_PREFIX)) == 0) {
		metric = metric_create(resolver, name);
		metric->description = definition->description;
		metric->why_unavailable =
			*definition->lacking ? definition->lacking : "this hardware lacks it";
		return metric;
	}
	for (size_t i = 0; i < definition->n_expression; i++) {
		metric = try_alternative(resolver, name, definition->expression[i], suffix);
		if (metric->kind != METRIC_UNAVAILABLE || metric->is_mistake)
			break;
	}
	if (!metric || (metric->kind == METRIC_UNAVAILABLE && !metric->is_mistake)) {
		/* On the hardware that these names come from, they are the native ones. */
		const struct metric *native = find_native(resolver, name);

		if (native->kind != METRIC_UNAVAILABLE)
			return native;
		if (!metric) {
			metric = metric_create(resolver, name);
			metric->why_unavailable = native->why_unavailable;
		}

		const struct counter_source *counters = resolver->inputs.counters;
		if (*definition->lacking && counters && !metric->is_withdrawn &&
		    !(counters->is_unfamiliar && definition->n_expression))
			metric->why_unavailable = definition->lacking;
	}
	metric->unit = unit_with_suffix(resolver, definition->unit, suffix);
	metric->description = description_with_suffix(resolver, definition->description, suffix);
	metric->approximate = definition->approximate;
	if (metric->kind == METRIC_COMPUTED)
		inherit_from_operands(resolver, metric);
	resolve_maximum(resolver, metric, definition->maximum);
	return metric;
}

static const struct metric *find(struct resolver *resolver, const char *name)
{
	const char *suffix;
	const Acu__MetricDefinition *definition = find_definition(resolver, name, &suffix);
	const struct metric *metric = g_hash_table_lookup(resolver->defined, name);
	guint start;

	if (metric)
		return metric;
	if (!definition)
		return find_native(resolver, name);
	if (g_ptr_array_find_with_equal_func(resolver->path, name, g_str_equal, &start))
		return mistake(resolver, name, describe_cycle(resolver, start, name));
	if (resolver->path->len >= DEFINITION_MAX_DEPTH)
		return mistake(
			resolver, name,
			"its definitions nest more than " STRINGIFY(DEFINITION_MAX_DEPTH) " deep");

	g_ptr_array_add(resolver->path, (char *)name);
	metric = resolve_defined(resolver, name, definition, suffix);
	g_ptr_array_remove_index(resolver->path, resolver->path->len - 1);
	g_hash_table_insert(resolver->defined, (char *)metric->name, (void *)metric);
	return metric;
}
/* NOLINTEND(misc-no-recursion) */

const struct metric *resolver_find_optional(struct resolver *resolver, const char *name)
{
	const struct metric *metric = find(resolver, name);

	return metric->kind != METRIC_UNAVAILABLE || !resolver->inputs.counters ? metric : NULL;
}

static const struct metric *unknown(struct resolver *resolver, const char *name,
				    const char *culprit)
{
	struct metric *metric = g_hash_table_lookup(resolver->unknown, name);

	if (metric)
		return metric;

	const Acu__MetricDefinition *definition =
		g_hash_table_lookup(resolver->definitions, culprit);
	g_autofree char *why = suggestion_explain(&resolver->inputs, name, culprit, definition);

	metric = mistake(resolver, name, keep(resolver, why));
	g_hash_table_insert(resolver->unknown, (char *)metric->name, metric);
	return metric;
}

static const struct metric *find_or_explain(struct resolver *resolver, const char *name)
{
	const struct metric *metric = find(resolver, name);
	const char *suffix;

	/*
	 * Without a catalogue there is no telling a wrong name from a counter that is off limits.
	 */
	if (metric->kind != METRIC_UNAVAILABLE || metric->is_mistake || metric->is_withdrawn ||
	    metric->needs_device || !resolver->inputs.counters)
		return metric;

	const Acu__MetricDefinition *definition = find_definition(resolver, name, &suffix);
	if (!definition || (definition->n_suffix && !*suffix))
		return unknown(resolver, name, name);
	if (g_str_has_prefix(name, "derived__") && metric->missing_operand &&
	    !find_definition(resolver, metric->missing_operand, &suffix) && !*definition->lacking)
		return unknown(resolver, name, metric->missing_operand);
	return metric;
}

/* Beside its series, such a name has the value of the whole launch. */
static const struct metric *find_with_series(struct resolver *resolver, const char *name)
{
	struct metric *metric = g_hash_table_lookup(resolver->defined, name);

	if (metric)
		return metric;

	const struct metric *whole = find_or_explain(resolver, name + strlen(SERIES_PREFIX));
	if (whole->kind == METRIC_UNAVAILABLE) {
		metric = metric_create(resolver, name);
		metric->why_unavailable = whole->why_unavailable;
		metric->is_mistake = whole->is_mistake;
		metric->needs_device = whole->needs_device;
		metric->is_withdrawn = whole->is_withdrawn;
	} else {
		metric = try_alternative(resolver, name, whole->name, "");
		metric->unit = whole->unit;
		metric->type = whole->type;
		metric->description = whole->description;
		metric->approximate = whole->approximate;
	}
	g_hash_table_insert(resolver->defined, (char *)metric->name, metric);
	return metric;
}

const struct metric *resolver_find(struct resolver *resolver, const char *name)
{
	return g_str_has_prefix(name, SERIES_PREFIX) ? find_with_series(resolver, name)
						     : find_or_explain(resolver, name);
}

struct resolver *resolver_create(const struct resolver_inputs *inputs)
{
	struct resolver *resolver = g_new(struct resolver, 1);

	*resolver = (struct resolver){
		.inputs = *inputs,
		.definitions = g_hash_table_new(g_str_hash, g_str_equal),
		.native = g_hash_table_new(g_str_hash, g_str_equal),
		.defined = g_hash_table_new(g_str_hash, g_str_equal),
		.unknown = g_hash_table_new(g_str_hash, g_str_equal),
		.path = g_ptr_array_new(),
		.owned = g_ptr_array_new_with_free_func(metric_destroy),
		.strings = g_string_chunk_new(BUFSIZ),
	};
	for (size_t i = 0; i < inputs->definition_count; i++)
		g_hash_table_insert(resolver->definitions, inputs->definitions[i]->name,
				    inputs->definitions[i]);
	return resolver;
}

void resolver_destroy(struct resolver *resolver)
{
	g_hash_table_unref(resolver->definitions);
	g_hash_table_unref(resolver->native);
	g_hash_table_unref(resolver->defined);
	g_hash_table_unref(resolver->unknown);
	g_ptr_array_unref(resolver->path);
	g_ptr_array_unref(resolver->owned);
	g_string_chunk_free(resolver->strings);
	g_free(resolver);
}

Acu__Column *metric_to_column(const struct metric *metric)
{
	Acu__Column *column = g_new(Acu__Column, 1);

	acu__column__init(column);
	column->name = (char *)metric->name;
	column->type = (char *)metric->type;
	column->unit = (char *)metric->unit;
	column->description = (char *)metric->description;
	column->unavailable = (char *)metric->why_unavailable;
	column->approximate = (char *)metric->approximate;
	column->formula = (char *)metric->formula;
	return column;
}
