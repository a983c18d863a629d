/*
 * Asks the real libnvperf_host.so which metrics a plan completes in its first pass. As in nvperf.h,
 * the calls are declared here, since later headers lack them.
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/backends/cupti/nvperf.h"
#include "tests/doubles/cupti_double.h"

#define DEPENDENCIES_MAX 1024
#define REQUEST_BYTES (offsetof(struct request, submetric) + sizeof(uint16_t))

struct scratch_size {
	struct nvperf_header header;
	const char *chip;
	const uint8_t *availability;
	size_t bytes;
};

struct evaluator_start {
	struct nvperf_header header;
	uint8_t *scratch;
	size_t scratch_bytes;
	const char *chip;
	const uint8_t *availability;
	const uint8_t *image;
	size_t image_bytes;
	void *evaluator;
};

struct counter_passes {
	struct nvperf_header header;
	const uint8_t *plan;
	size_t plan_bytes;
	const char *name;
	size_t *passes;
	size_t count;
};

struct request {
	size_t metric;
	uint8_t type;
	uint8_t rollup;
	uint16_t submetric;
};

struct conversion {
	struct nvperf_header header;
	void *evaluator;
	const char *name;
	struct request *request;
	size_t request_bytes;
};

struct dependencies {
	struct nvperf_header header;
	void *evaluator;
	const struct request *requests;
	size_t request_count;
	size_t request_bytes;
	size_t request_stride;
	const char **names;
	size_t count;
	const char **optional_names;
	size_t optional_count;
};

static uint8_t *plan;
static size_t plan_bytes;

static void ask(const char *name, void *parameters)
{
	int (*function)(void *) = dlsym(dlopen("libnvperf_host.so", RTLD_NOW | RTLD_NOLOAD), name);

	if (!function || function(parameters))
		abort();
}

void first_pass_note_plan(const uint8_t *configuration, size_t bytes)
{
	plan = memcpy(realloc(plan, bytes), configuration, bytes);
	plan_bytes = bytes;
}

static void *open_evaluator(void)
{
	static uint8_t *scratch;
	NVPERF_PARAMETERS(scratch_size, bytes, size, .chip = double_chip());

	ask("NVPW_CUDA_MetricsEvaluator_CalculateScratchBufferSize", &size);
	scratch = malloc(size.bytes);

	NVPERF_PARAMETERS(evaluator_start, evaluator, start, .scratch = scratch,
			  .scratch_bytes = size.bytes, .chip = double_chip());
	ask("NVPW_CUDA_MetricsEvaluator_Initialize", &start);
	return start.evaluator;
}

static bool has_raw_counter(const char *name)
{
	size_t passes[DEPENDENCIES_MAX];
	NVPERF_PARAMETERS(counter_passes, count, found, plan, plan_bytes, name, passes,
			  DEPENDENCIES_MAX);

	ask("NVPW_Config_GetRawCounterInfo", &found);
	for (size_t i = 0; i < found.count; i++)
		if (!passes[i])
			return true;
	return false;
}

bool first_pass_has(const char *metric)
{
	static void *evaluator;
	const char *needed[DEPENDENCIES_MAX];
	struct request request;

	if (!evaluator)
		evaluator = open_evaluator();

	NVPERF_PARAMETERS(conversion, request_bytes, conversion, evaluator, metric, &request,
			  REQUEST_BYTES);
	NVPERF_PARAMETERS(dependencies, optional_count, found, evaluator, &request, 1,
			  REQUEST_BYTES, sizeof(request), needed, .count = DEPENDENCIES_MAX);
	ask("NVPW_MetricsEvaluator_ConvertMetricNameToMetricEvalRequest", &conversion);
	ask("NVPW_MetricsEvaluator_GetMetricRawDependencies", &found);
	for (size_t i = 0; i < found.count; i++)
		if (!has_raw_counter(needed[i]))
			return false;
	return true;
}
