#include "daemon/backends/cuda/cupti_counters.h"

#include <cupti.h>
#include <cupti_profiler_host.h>
#include <math.h>
#include <stdio.h>

#include "daemon/backends/cuda/combiner.h"
#include "proto/support/cupti_parameters.h"
#include "proto/support/failure.h"
#include "proto/support/library.h"

/* The guard. It goes first, so that it lands in the first pass. */
#define HOST_ACCESS_COUNTER "lts__t_sectors_srcunit_tex_aperture_sysmem.sum"
/* One that every chip has. */
#define CONTEXT_COUNTER "sm__cycles_elapsed.sum"

#define HOST_FUNCTIONS(X)                                 \
	X(cuptiGetResultString, REQUIRED)                 \
	X(cuptiProfilerHostInitialize, REQUIRED)          \
	X(cuptiProfilerHostDeinitialize, REQUIRED)        \
	X(cuptiProfilerHostGetBaseMetrics, REQUIRED)      \
	X(cuptiProfilerHostGetSubMetrics, REQUIRED)       \
	X(cuptiProfilerHostGetMetricProperties, REQUIRED) \
	X(cuptiProfilerHostConfigAddMetrics, REQUIRED)    \
	X(cuptiProfilerHostGetConfigImageSize, REQUIRED)  \
	X(cuptiProfilerHostGetConfigImage, REQUIRED)      \
	X(cuptiProfilerHostGetNumOfPasses, REQUIRED)      \
	X(cuptiProfilerHostEvaluateToGpuValues, REQUIRED)

struct host_api {
	HOST_FUNCTIONS(LIBRARY_MEMBER)
};

#define HOST_SYMBOL(function, need) LIBRARY_SYMBOL(struct host_api, function, need)
static const struct library_symbol symbols[] = { HOST_FUNCTIONS(HOST_SYMBOL) };

struct cupti_counters {
	struct counter_source source;
	struct host_api api;
	CUpti_Profiler_Host_Object *host;
	const char *library_path;
	const char *chip;
	/* Opened on first use. Then either is set. */
	struct combiner *combiner;
	GError *why_no_combiner;
	/* The hardware units, such as "nvlrx", whose counters are withdrawn. */
	GPtrArray *withdrawn_units;
	GStringChunk *strings;
	uint8_t *configuration;
	bool has_plan;
	bool has_guard;
	/* The guard, then the names that were asked for. */
	const char **guarded_names;
	const char **names;
	bool *is_throughput;
	size_t count;
};

static bool succeeded(const struct cupti_counters *counters, CUptiResult result, const char *task,
		      GError **error)
{
	const char *name = "an unknown error";

	if (result == CUPTI_SUCCESS)
		return true;
	counters->api.cuptiGetResultString(result, &name);
	return fail(error, "CUPTI cannot %s: %s", task, name);
}

static bool look_up(const struct cupti_counters *counters, const char *name,
		    CUpti_Profiler_Host_GetMetricProperties_Params *properties)
{
	CUPTI_PARAMETERS(CUpti_Profiler_Host_GetMetricProperties_Params, query,
			 .pHostObject = counters->host, .pMetricName = name);

	if (counters->api.cuptiProfilerHostGetMetricProperties(&query) ||
	    query.metricType >= CUPTI_METRIC_TYPE__COUNT)
		return false;
	*properties = query;
	return true;
}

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

static const char *portable_unit(struct cupti_counters *counters, const char *unit)
{
	g_auto(GStrv) words = g_strsplit(unit ? unit : "", "/", -1);
	g_autoptr(GString) joined = g_string_new(NULL);

	for (char **word = words; *word; word++)
		g_string_append_printf(joined, "%s%s", word == words ? "" : "/",
				       portable_unit_word(*word));
	return g_string_chunk_insert_const(counters->strings, g_strdelimit(joined->str, " ", '_'));
}

static void list_suffixes(struct counter_source *source, const char *stem, GPtrArray *suffixes)
{
	struct cupti_counters *counters = (struct cupti_counters *)source;
	CUpti_Profiler_Host_GetMetricProperties_Params properties;

	if (!look_up(counters, stem, &properties))
		return;

	CUPTI_PARAMETERS(CUpti_Profiler_Host_GetSubMetrics_Params, query,
			 .pHostObject = counters->host, .metricType = properties.metricType,
			 .pMetricName = stem);
	if (counters->api.cuptiProfilerHostGetSubMetrics(&query))
		return;
	for (size_t i = 0; i < query.numOfSubmetrics; i++)
		g_ptr_array_add(suffixes, g_string_chunk_insert_const(counters->strings,
								      query.ppSubMetrics[i]));
}

/* CUPTI describes names that it cannot collect, and one of those spoils a whole plan. */
static bool has_listed_suffix(struct counter_source *source, const char *name)
{
	const char *unit_end = strstr(name, "__");
	const char *suffix = unit_end ? strchr(unit_end, '.') : NULL;

	if (!suffix)
		return false;

	g_autofree char *stem = g_strndup(name, suffix - name);
	g_autoptr(GPtrArray) suffixes = g_ptr_array_new();
	list_suffixes(source, stem, suffixes);
	return g_ptr_array_find_with_equal_func(suffixes, suffix, g_str_equal, NULL);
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

	if (!has_listed_suffix(source, name) || !look_up(counters, name, &properties))
		return false;
	if (g_ptr_array_find(counters->withdrawn_units, unit_of(counters, name), NULL)) {
		description->why_withdrawn =
			"CUPTI cannot collect it together with the others; ask for it by itself";
		return false;
	}
	description->type = types[properties.metricType];
	/* For a ratio, CUPTI gives the unit of just one of its two counters. */
	description->unit = g_str_has_suffix(name, ".ratio")
				    ? ""
				    : portable_unit(counters, properties.pDimUnit);
	description->description = g_string_chunk_insert_const(
		counters->strings, properties.pDescription ? properties.pDescription : "");
	return true;
}

static void list_stems(struct counter_source *source, GPtrArray *stems)
{
	struct cupti_counters *counters = (struct cupti_counters *)source;

	for (int type = 0; type < CUPTI_METRIC_TYPE__COUNT; type++) {
		CUPTI_PARAMETERS(CUpti_Profiler_Host_GetBaseMetrics_Params, query,
				 .pHostObject = counters->host, .metricType = type);

		if (counters->api.cuptiProfilerHostGetBaseMetrics(&query))
			continue;
		/* Names with a dot are sampling groups' copies of other counters. */
		for (size_t i = 0; i < query.numMetrics; i++)
			if (!strchr(query.ppMetricNames[i], '.'))
				g_ptr_array_add(
					stems, g_string_chunk_insert_const(counters->strings,
									   query.ppMetricNames[i]));
	}
}

static void close_host(struct cupti_counters *counters)
{
	CUPTI_PARAMETERS(CUpti_Profiler_Host_Deinitialize_Params, end,
			 .pHostObject = counters->host);

	if (counters->host)
		counters->api.cuptiProfilerHostDeinitialize(&end);
	counters->host = NULL;
}

/* Also the only way to take metrics out of a plan again. */
static CUptiResult reopen_host(struct cupti_counters *counters)
{
	CUPTI_PARAMETERS(CUpti_Profiler_Host_Initialize_Params, start,
			 .profilerType = CUPTI_PROFILER_TYPE_RANGE_PROFILER,
			 .pChipName = counters->chip);

	close_host(counters);

	CUptiResult result = counters->api.cuptiProfilerHostInitialize(&start);
	counters->host = result ? NULL : start.pHostObject;
	return result;
}

static void remember_names(struct cupti_counters *counters, const char **names, size_t count)
{
	CUpti_Profiler_Host_GetMetricProperties_Params properties;

	counters->guarded_names = g_renew(const char *, counters->guarded_names, count + 1);
	counters->guarded_names[0] = HOST_ACCESS_COUNTER;
	counters->names = memcpy(counters->guarded_names + 1, names, count * sizeof(*names));
	counters->is_throughput = g_renew(bool, counters->is_throughput, count);
	counters->count = count;
	for (size_t i = 0; i < count; i++)
		counters->is_throughput[i] = look_up(counters, names[i], &properties) &&
					     properties.metricType == CUPTI_METRIC_TYPE_THROUGHPUT;
}

static bool schedule(struct cupti_counters *counters, bool with_guard, struct pass_plan *result,
		     GError **error)
{
	static const char task[] = "schedule these metrics";
	const struct host_api *api = &counters->api;

	if (counters->has_plan && !succeeded(counters, reopen_host(counters), task, error))
		return false;
	counters->has_plan = true;
	counters->has_guard = with_guard;

	CUPTI_PARAMETERS(CUpti_Profiler_Host_ConfigAddMetrics_Params, add,
			 .pHostObject = counters->host,
			 .ppMetricNames = counters->names - with_guard,
			 .numMetrics = counters->count + with_guard);
	CUPTI_PARAMETERS(CUpti_Profiler_Host_GetConfigImageSize_Params, size,
			 .pHostObject = counters->host);
	if (!succeeded(counters, api->cuptiProfilerHostConfigAddMetrics(&add), task, error) ||
	    !succeeded(counters, api->cuptiProfilerHostGetConfigImageSize(&size), task, error))
		return false;

	g_free(counters->configuration);
	counters->configuration = g_malloc0(size.configImageSize);
	CUPTI_PARAMETERS(CUpti_Profiler_Host_GetConfigImage_Params, image,
			 .pHostObject = counters->host, .configImageSize = size.configImageSize,
			 .pConfigImage = counters->configuration);
	CUPTI_PARAMETERS(CUpti_Profiler_Host_GetNumOfPasses_Params, passes,
			 .configImageSize = size.configImageSize,
			 .pConfigImage = counters->configuration);
	if (!succeeded(counters, api->cuptiProfilerHostGetConfigImage(&image), task, error) ||
	    !succeeded(counters, api->cuptiProfilerHostGetNumOfPasses(&passes), task, error))
		return false;
	*result = (struct pass_plan){ passes.numOfPasses, counters->configuration,
				      size.configImageSize, add.ppMetricNames, add.numMetrics };
	return true;
}

static bool plan(struct counter_source *source, const char **names, size_t count,
		 struct pass_plan *result, GError **error)
{
	struct cupti_counters *counters = (struct cupti_counters *)source;

	remember_names(counters, names, count);
	if (!schedule(counters, true, result, NULL))
		return schedule(counters, false, result, error);

	/* The guard serves replay, so it must not be what makes a replay necessary. */
	if (result->passes == 2 && (!schedule(counters, false, result, NULL) || result->passes > 1))
		return schedule(counters, true, result, error);
	return true;
}

static bool go_together(struct cupti_counters *counters, const char *first, const char *second)
{
	CUptiResult reopened = reopen_host(counters);
	CUPTI_PARAMETERS(CUpti_Profiler_Host_ConfigAddMetrics_Params, add,
			 .pHostObject = counters->host,
			 .ppMetricNames = (const char *[]){ first, second }, .numMetrics = 2);

	return !reopened && !counters->api.cuptiProfilerHostConfigAddMetrics(&add);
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
	return !reopen_host(counters) && of_context->len && of_device->len;
}

static bool evaluate(struct counter_source *source, const struct counter_data *data, size_t launch,
		     double *values)
{
	const struct cupti_counters *counters = (struct cupti_counters *)source;
	CUPTI_PARAMETERS(CUpti_Profiler_Host_EvaluateToGpuValues_Params, query,
			 .pHostObject = counters->host, .pCounterDataImage = data->bytes,
			 .counterDataImageSize = data->size, .rangeIndex = launch,
			 .ppMetricNames = counters->names, .numMetrics = counters->count,
			 .pMetricValues = values);

	if (counters->api.cuptiProfilerHostEvaluateToGpuValues(&query))
		return false;

	/* With passes missing, CUPTI gives a throughput as the maximum of the parts it has. */
	for (size_t i = 0; i < counters->count; i++)
		if (!isfinite(values[i]) || (!data->has_all_passes && counters->is_throughput[i]))
			values[i] = NAN;
	return true;
}

static bool spared_host_memory(struct counter_source *source, const struct counter_data *data,
			       size_t launch)
{
	const struct cupti_counters *counters = (struct cupti_counters *)source;
	double sectors = NAN;
	CUPTI_PARAMETERS(CUpti_Profiler_Host_EvaluateToGpuValues_Params, query,
			 .pHostObject = counters->host, .pCounterDataImage = data->bytes,
			 .counterDataImageSize = data->size, .rangeIndex = launch,
			 .ppMetricNames = counters->guarded_names, .numMetrics = 1,
			 .pMetricValues = &sectors);

	return counters->has_guard && !counters->api.cuptiProfilerHostEvaluateToGpuValues(&query) &&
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

	close_host(counters);
	g_ptr_array_unref(counters->withdrawn_units);
	g_string_chunk_free(counters->strings);
	g_free(counters->configuration);
	g_free(counters->guarded_names);
	g_free(counters->is_throughput);
	g_free(counters->combiner);
	g_clear_error(&counters->why_no_combiner);
	g_free(counters);
}

static bool open_catalogue(struct cupti_counters *counters, const char *path, const char *chip,
			   GError **error)
{
	void *library = library_open(path);

	if (!library || library_bind(library, "", symbols, COUNT_OF(symbols), &counters->api))
		return fail(error, "%s has no metric catalogue; CUPTI 12.6 or later has one", path);

	g_autofree char *task = g_strdup_printf("open the catalogue of chip '%s'", chip);
	counters->library_path = g_string_chunk_insert(counters->strings, path);
	counters->chip = g_string_chunk_insert(counters->strings, chip);
	return succeeded(counters, reopen_host(counters), task, error);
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
		.why_no_merging = why_no_merging,
		.merge = merge,
		.destroy = destroy,
	};
	struct cupti_counters *counters = g_new0(struct cupti_counters, 1);

	counters->source.operations = &operations;
	counters->withdrawn_units = g_ptr_array_new();
	counters->strings = g_string_chunk_new(BUFSIZ);
	if (open_catalogue(counters, setup->tools_library, device->chip, error))
		return &counters->source;
	destroy(&counters->source);
	return NULL;
}
