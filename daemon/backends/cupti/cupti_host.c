#include "daemon/backends/cupti/cupti_host.h"

#include "proto/support/cupti_parameters.h"
#include "proto/support/failure.h"
#include "proto/support/library.h"

#define PLANNING "schedule these metrics"

bool cupti_host_check(const struct cupti_host *host, CUptiResult result, const char *task,
		      GError **error)
{
	const char *name = "an unknown error";

	if (result == CUPTI_SUCCESS)
		return true;
	host->api.cuptiGetResultString(result, &name);
	return fail(error, "CUPTI cannot %s: %s", task, name);
}

static void close_object(struct cupti_host *host)
{
	CUPTI_PARAMETERS(CUpti_Profiler_Host_Deinitialize_Params, end, .pHostObject = host->object);

	if (host->object)
		host->api.cuptiProfilerHostDeinitialize(&end);
	host->object = NULL;
}

/* Also the only way to take metrics out of a plan again. */
static CUptiResult reopen_object(struct cupti_host *host)
{
	CUPTI_PARAMETERS_UP_TO(pHostObject, CUpti_Profiler_Host_Initialize_Params, start,
			       .profilerType = host->type, .pChipName = host->chip);

	close_object(host);

	CUptiResult result = host->api.cuptiProfilerHostInitialize(start);
	host->object = result ? NULL : start->pHostObject;
	return result;
}

const char *cupti_host_find_chip(const struct host_api *api, const char *chip, GString *all)
{
	CUPTI_PARAMETERS(CUpti_Profiler_Host_GetSupportedChips_Params, supported, .pPriv = NULL);

	api->cuptiProfilerHostGetSupportedChips(&supported);
	for (size_t i = 0; i < supported.numChips; i++) {
		if (!g_ascii_strcasecmp(supported.ppChipNames[i], chip))
			return g_intern_string(supported.ppChipNames[i]);
		g_string_append_printf(all, " %s", supported.ppChipNames[i]);
	}
	return NULL;
}

bool cupti_host_open(struct cupti_host *host, const char *library_path, const char *chip,
		     CUpti_ProfilerType type, GError **error)
{
	g_autoptr(GString) chips = g_string_new(NULL);
	uint32_t interface = 0;

	if (LIBRARY_BIND(cupti_library_open(library_path), HOST_FUNCTIONS, &host->api))
		return fail(error, "%s has no metric catalogue; CUPTI 12.6 or later has one",
			    library_path);
	host->api.cuptiGetVersion(&interface);
	host->release = cupti_release_of(interface);
	host->type = type;
	host->chip = g_strdup(chip);

	CUptiResult result = reopen_object(host);
	if (!result)
		return true;
	if (!cupti_host_find_chip(&host->api, chip, chips) && chips->len)
		return fail(error,
			    "CUPTI " RELEASE_FORMAT " does not know chip '%s'; a later one may",
			    RELEASE_PARTS(host->release), chip);
	if (!chips->len && !library_open(NVPERF_LIBRARY))
		return fail(error, "%s " WHY_NO_NVPERF, library_path);

	g_autofree char *task = g_strdup_printf("open the catalogue of chip '%s'", chip);
	return cupti_host_check(host, result, task, error);
}

void cupti_host_close(struct cupti_host *host)
{
	close_object(host);
	g_free(host->chip);
	g_free(host->configuration);
}

bool cupti_host_look_up(const struct cupti_host *host, const char *name,
			CUpti_Profiler_Host_GetMetricProperties_Params *properties)
{
	CUPTI_PARAMETERS_UP_TO(metricType, CUpti_Profiler_Host_GetMetricProperties_Params, query,
			       .pHostObject = host->object, .pMetricName = name);

	if (host->api.cuptiProfilerHostGetMetricProperties(query) ||
	    query->metricType >= CUPTI_METRIC_TYPE__COUNT)
		return false;
	*properties = *query;
	return true;
}

void cupti_host_list_stems(const struct cupti_host *host, GPtrArray *stems)
{
	for (int type = 0; type < CUPTI_METRIC_TYPE__COUNT; type++) {
		CUPTI_PARAMETERS(CUpti_Profiler_Host_GetBaseMetrics_Params, query,
				 .pHostObject = host->object, .metricType = type);

		if (host->api.cuptiProfilerHostGetBaseMetrics(&query))
			continue;
		for (size_t i = 0; i < query.numMetrics; i++)
			g_ptr_array_add(stems, (char *)query.ppMetricNames[i]);
	}
}

void cupti_host_list_suffixes(const struct cupti_host *host, const char *stem, GPtrArray *suffixes)
{
	static const char *const usual[] = { [CUPTI_METRIC_TYPE_COUNTER] = ".sum",
					     [CUPTI_METRIC_TYPE_RATIO] = ".ratio",
					     [CUPTI_METRIC_TYPE_THROUGHPUT] =
						     ".avg.pct_of_peak_sustained_elapsed" };
	CUpti_Profiler_Host_GetMetricProperties_Params properties;

	/* From 13.1 on, a stem is found with the suffix of any type. */
	for (unsigned type = 0; type < COUNT_OF(usual); type++) {
		g_autofree char *name = g_strconcat(stem, usual[type], NULL);
		CUPTI_PARAMETERS(CUpti_Profiler_Host_GetSubMetrics_Params, query,
				 .pHostObject = host->object, .metricType = type,
				 .pMetricName = name);

		if (!cupti_host_look_up(host, name, &properties) || properties.metricType != type ||
		    host->api.cuptiProfilerHostGetSubMetrics(&query))
			continue;
		for (size_t i = 0; i < query.numOfSubmetrics; i++)
			g_ptr_array_add(suffixes, (char *)query.ppSubMetrics[i]);
		return;
	}
}

const char *cupti_suffix_of(const char *name)
{
	const char *unit_end = strstr(name, "__");

	return strchrnul(unit_end ? unit_end : name, unit_end ? '.' : '\0');
}

bool cupti_host_lists(const struct cupti_host *host, const char *name)
{
	const char *suffix = cupti_suffix_of(name);
	g_autofree char *stem = g_strndup(name, suffix - name);
	g_autoptr(GPtrArray) suffixes = g_ptr_array_new();

	if (*suffix)
		cupti_host_list_suffixes(host, stem, suffixes);
	return g_ptr_array_find_with_equal_func(suffixes, suffix, g_str_equal, NULL);
}

static bool add_names(struct cupti_host *host, const char *const *names, size_t count,
		      GError **error)
{
	CUPTI_PARAMETERS(CUpti_Profiler_Host_ConfigAddMetrics_Params, add,
			 .pHostObject = host->object, .ppMetricNames = (const char **)names,
			 .numMetrics = count);

	return cupti_host_check(host, host->api.cuptiProfilerHostConfigAddMetrics(&add), PLANNING,
				error);
}

bool cupti_host_accepts(struct cupti_host *host, const char *const *names, size_t count,
			GError **error)
{
	if (host->has_plan && !cupti_host_check(host, reopen_object(host), PLANNING, error))
		return false;
	host->has_plan = true;
	return add_names(host, names, count, error);
}

bool cupti_host_plan(struct cupti_host *host, const char *const *names, size_t count,
		     GError **error)
{
	return cupti_host_plan_in_two(host, names, count, count, error);
}

/* CUPTI places the names of one call before it sees those of the next. */
bool cupti_host_plan_in_two(struct cupti_host *host, const char *const *names, size_t count,
			    size_t first_count, GError **error)
{
	const struct host_api *api = &host->api;

	if (!cupti_host_accepts(host, names, first_count, error) ||
	    (first_count < count &&
	     !add_names(host, names + first_count, count - first_count, error)))
		return false;

	CUPTI_PARAMETERS(CUpti_Profiler_Host_GetConfigImageSize_Params, size,
			 .pHostObject = host->object);
	if (!cupti_host_check(host, api->cuptiProfilerHostGetConfigImageSize(&size), PLANNING,
			      error))
		return false;
	g_free(host->configuration);
	host->configuration = g_malloc0(size.configImageSize);
	host->configuration_bytes = size.configImageSize;

	CUPTI_PARAMETERS(CUpti_Profiler_Host_GetConfigImage_Params, image,
			 .pHostObject = host->object, .configImageSize = size.configImageSize,
			 .pConfigImage = host->configuration);
	CUPTI_PARAMETERS(CUpti_Profiler_Host_GetNumOfPasses_Params, passes,
			 .configImageSize = size.configImageSize,
			 .pConfigImage = host->configuration);
	if (!cupti_host_check(host, api->cuptiProfilerHostGetConfigImage(&image), PLANNING,
			      error) ||
	    !cupti_host_check(host, api->cuptiProfilerHostGetNumOfPasses(&passes), PLANNING, error))
		return false;
	host->passes = passes.numOfPasses;
	return true;
}

bool cupti_host_evaluate(const struct cupti_host *host, const struct counter_data *data,
			 size_t range, const char *const *names, size_t count, double *values)
{
	CUPTI_PARAMETERS(CUpti_Profiler_Host_EvaluateToGpuValues_Params, query,
			 .pHostObject = host->object, .pCounterDataImage = data->bytes,
			 .counterDataImageSize = data->size, .rangeIndex = range,
			 .ppMetricNames = (const char **)names, .numMetrics = count,
			 .pMetricValues = values);

	return !host->api.cuptiProfilerHostEvaluateToGpuValues(&query);
}
