#include "daemon/user/metrics/suggestion.h"

#include "proto/support/macros.h"
#include "proto/text/nearest.h"

/* `names` keeps the candidate, which `nearest` only points to. */
static void offer(struct nearest *nearest, GPtrArray *names, const char *stem, const char *suffix)
{
	char *name = g_strconcat(stem, suffix, NULL);

	g_ptr_array_add(names, name);
	nearest_offer(nearest, name);
}

static void offer_counters(struct nearest *nearest, GPtrArray *names,
			   struct counter_source *counters)
{
	const char *suffix = strchrnul(nearest->wanted, '.');
	g_autofree char *stem = g_strndup(nearest->wanted, suffix - nearest->wanted);
	g_autoptr(GPtrArray) stems = g_ptr_array_new();
	g_autoptr(GPtrArray) suffixes = g_ptr_array_new();
	struct nearest nearest_stem;

	counters->operations->list_stems(counters, stems);
	nearest_init(&nearest_stem, stem);
	for (guint i = 0; i < stems->len; i++)
		nearest_offer(&nearest_stem, stems->pdata[i]);
	if (!nearest_stem.best)
		return;
	counters->operations->list_suffixes(counters, nearest_stem.best, suffixes);
	for (guint i = 0; i < suffixes->len; i++)
		offer(nearest, names, nearest_stem.best, suffixes->pdata[i]);
}

static char *nearest_name(const struct resolver_inputs *inputs, const char *name)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	const char *suffix = strchrnul(name, '.');
	struct nearest nearest;

	nearest_init(&nearest, name);
	for (size_t i = 0; i < inputs->definition_count; i++) {
		const Acu__MetricDefinition *definition = inputs->definitions[i];
		const char *ending = !definition->n_suffix ? ""
				     : *suffix             ? suffix
							   : definition->suffix[0];

		offer(&nearest, names, definition->name, ending);
	}
	for (size_t i = 0; i < LAUNCH_METRIC_COUNT; i++)
		nearest_offer(&nearest, launch_metrics[i].name);
	offer_counters(&nearest, names, inputs->counters);
	return g_strdup(nearest.best);
}

const char *suggestion_usual_suffix(struct counter_source *counters, const char *stem)
{
	static const char *const usual[] = { ".sum", ".pct", ".ratio",
					     ".avg.pct_of_peak_sustained_elapsed" };
	g_autoptr(GPtrArray) suffixes = g_ptr_array_new();

	counters->operations->list_suffixes(counters, stem, suffixes);
	for (size_t i = 0; i < COUNT_OF(usual); i++)
		if (g_ptr_array_find_with_equal_func(suffixes, usual[i], g_str_equal, NULL))
			return usual[i];
	return NULL;
}

/* NULL unless the name is a stem by itself. */
static const char *missing_suffix(struct counter_source *counters, const char *name,
				  const Acu__MetricDefinition *definition)
{
	if (definition && definition->n_suffix)
		return definition->suffix[0];
	return strchr(name, '.') ? NULL : suggestion_usual_suffix(counters, name);
}

char *suggestion_explain(const struct resolver_inputs *inputs, const char *name,
			 const char *culprit, const Acu__MetricDefinition *definition)
{
	const char *suffix = missing_suffix(inputs->counters, culprit, definition);
	g_autofree char *why = g_str_equal(name, culprit)
				       ? g_strdup("unknown name")
				       : g_strdup_printf("it reads the unknown name %s", culprit);

	if (suffix)
		return g_strdup_printf("%s; it needs a suffix, as in %s%s", why, culprit, suffix);

	g_autofree char *nearest = nearest_name(inputs, culprit);
	return nearest ? g_strdup_printf("%s; the nearest is %s", why, nearest)
		       : g_steal_pointer(&why);
}
