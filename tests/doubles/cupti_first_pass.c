/* Asks the real libnvperf_host.so which metrics a plan completes in its first pass. */
#include <dlfcn.h>
#include <nvperf_cuda_host.h>
#include <nvperf_host.h>
#include <stdlib.h>
#include <string.h>

#include "tests/doubles/cupti_double.h"

#define DEPENDENCIES_MAX 1024

#define ASK(function, name, ...)                                                                \
	function##_Params name = { function##_Params_STRUCT_SIZE, __VA_ARGS__ };                \
	if (((__typeof__(function) *)dlsym(dlopen("libnvperf_host.so", RTLD_NOW | RTLD_NOLOAD), \
					   #function))(&name))                                  \
	abort()

static uint8_t *plan;
static size_t plan_bytes;

void first_pass_note_plan(const uint8_t *configuration, size_t bytes)
{
	plan = memcpy(realloc(plan, bytes), configuration, bytes);
	plan_bytes = bytes;
}

static struct NVPW_MetricsEvaluator *open_evaluator(void)
{
	static uint8_t *scratch;
	ASK(NVPW_CUDA_MetricsEvaluator_CalculateScratchBufferSize, size,
	    .pChipName = double_chip());

	scratch = malloc(size.scratchBufferSize);
	ASK(NVPW_CUDA_MetricsEvaluator_Initialize, start, .pScratchBuffer = scratch,
	    .scratchBufferSize = size.scratchBufferSize, .pChipName = double_chip());
	return start.pMetricsEvaluator;
}

static bool has_raw_counter(const char *name)
{
	size_t passes[DEPENDENCIES_MAX];
	ASK(NVPW_Config_GetRawCounterInfo, info, .pConfig = plan, .configSize = plan_bytes,
	    .pRawCounterName = name, .pPassIndices = passes, .numPassIndices = DEPENDENCIES_MAX);

	for (size_t i = 0; i < info.numPassIndices; i++)
		if (!passes[i])
			return true;
	return false;
}

bool first_pass_has(const char *metric)
{
	static struct NVPW_MetricsEvaluator *evaluator;
	const char *needed[DEPENDENCIES_MAX];
	NVPW_MetricEvalRequest request;

	if (!evaluator)
		evaluator = open_evaluator();
	ASK(NVPW_MetricsEvaluator_ConvertMetricNameToMetricEvalRequest, conversion,
	    .pMetricsEvaluator = evaluator, .pMetricName = metric, .pMetricEvalRequest = &request,
	    .metricEvalRequestStructSize = NVPW_MetricEvalRequest_STRUCT_SIZE);
	ASK(NVPW_MetricsEvaluator_GetMetricRawDependencies, found, .pMetricsEvaluator = evaluator,
	    .pMetricEvalRequests = &request, .numMetricEvalRequests = 1,
	    .metricEvalRequestStructSize = NVPW_MetricEvalRequest_STRUCT_SIZE,
	    .metricEvalRequestStrideSize = sizeof(request), .ppRawDependencies = needed,
	    .numRawDependencies = DEPENDENCIES_MAX);
	for (size_t i = 0; i < found.numRawDependencies; i++)
		if (!has_raw_counter(needed[i]))
			return false;
	return true;
}
