/*
 * The baseline: an injection library that profiles each launch with CUPTI's own kernel replay.
 * It does the least that this takes, and prints the sum of each metric at exit.
 *
 * STOCK_METRICS  a comma-separated list
 * STOCK_COUNT    if set, profile only this many launches
 * STOCK_WAIT     if set, profile only between profiler start and stop
 */
#include <cupti.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/support/cupti_parameters.h"

#define CHECK(call) check(#call, call)

int InitializeInjection(void);

static const char **metrics;
static double *values, *totals;
static size_t metric_count, pass_count;
static size_t launch_count, launch_limit = SIZE_MAX;
static bool is_waiting;

static CUpti_Profiler_Host_Object *host;
static CUpti_RangeProfiler_Object *profiler;
static uint8_t *configuration, *image, *blank_image;
static size_t configuration_size, image_size;

static void check(const char *call, int status)
{
	if (status) {
		fprintf(stderr, "stock replay: %s failed with %d\n", call, status);
		_exit(EXIT_FAILURE);
	}
}

static void plan_passes(void)
{
	CUPTI_PARAMETERS(CUpti_Profiler_Initialize_Params, start, .pPriv = NULL);
	CHECK(cuptiProfilerInitialize(&start));
	CUPTI_PARAMETERS(CUpti_Device_GetChipName_Params, chip, .deviceIndex = 0);
	CHECK(cuptiDeviceGetChipName(&chip));
	CUPTI_PARAMETERS(CUpti_Profiler_Host_Initialize_Params, catalogue,
			 .pChipName = chip.pChipName);
	CHECK(cuptiProfilerHostInitialize(&catalogue));
	host = catalogue.pHostObject;
	CUPTI_PARAMETERS(CUpti_Profiler_Host_ConfigAddMetrics_Params, add, .pHostObject = host,
			 .ppMetricNames = metrics, .numMetrics = metric_count);
	CHECK(cuptiProfilerHostConfigAddMetrics(&add));
	CUPTI_PARAMETERS(CUpti_Profiler_Host_GetConfigImageSize_Params, size, .pHostObject = host);
	CHECK(cuptiProfilerHostGetConfigImageSize(&size));
	configuration = malloc(configuration_size = size.configImageSize);
	CUPTI_PARAMETERS(CUpti_Profiler_Host_GetConfigImage_Params, get, .pHostObject = host,
			 .configImageSize = configuration_size, .pConfigImage = configuration);
	CHECK(cuptiProfilerHostGetConfigImage(&get));
	CUPTI_PARAMETERS(CUpti_Profiler_Host_GetNumOfPasses_Params, passes,
			 .configImageSize = configuration_size, .pConfigImage = configuration);
	CHECK(cuptiProfilerHostGetNumOfPasses(&passes));
	pass_count = passes.numOfPasses;
}

static void enable_profiler(CUcontext context)
{
	CUPTI_PARAMETERS(CUpti_RangeProfiler_Enable_Params, enable, .ctx = context);
	CHECK(cuptiRangeProfilerEnable(&enable));
	profiler = enable.pRangeProfilerObject;
	CUPTI_PARAMETERS(CUpti_RangeProfiler_GetCounterDataSize_Params, size,
			 .pRangeProfilerObject = profiler, .pMetricNames = metrics,
			 .numMetrics = metric_count, .maxNumOfRanges = 1,
			 .maxNumRangeTreeNodes = 1);
	CHECK(cuptiRangeProfilerGetCounterDataSize(&size));
	image = malloc(image_size = size.counterDataSize);
	blank_image = calloc(1, image_size);
	CUPTI_PARAMETERS(CUpti_RangeProfiler_CounterDataImage_Initialize_Params, blank,
			 .pRangeProfilerObject = profiler, .counterDataSize = image_size,
			 .pCounterData = blank_image);
	CHECK(cuptiRangeProfilerCounterDataImageInitialize(&blank));
}

static void before_launch(CUcontext context)
{
	if (!profiler) {
		plan_passes();
		enable_profiler(context);
	}
	CHECK(cuCtxSynchronize());
	memcpy(image, blank_image, image_size);
	CUPTI_PARAMETERS(CUpti_RangeProfiler_SetConfig_Params, config,
			 .pRangeProfilerObject = profiler, .configSize = configuration_size,
			 .pConfig = configuration, .counterDataImageSize = image_size,
			 .pCounterDataImage = image, .range = CUPTI_AutoRange,
			 .replayMode = CUPTI_KernelReplay, .maxRangesPerPass = 1,
			 .numNestingLevels = 1, .minNestingLevel = 1, .targetNestingLevel = 1);
	CHECK(cuptiRangeProfilerSetConfig(&config));
	CUPTI_PARAMETERS(CUpti_RangeProfiler_Start_Params, start, .pRangeProfilerObject = profiler);
	CHECK(cuptiRangeProfilerStart(&start));
}

static void after_launch(void)
{
	CUPTI_PARAMETERS(CUpti_RangeProfiler_Stop_Params, stop, .pRangeProfilerObject = profiler);
	CHECK(cuptiRangeProfilerStop(&stop));
	CUPTI_PARAMETERS(CUpti_RangeProfiler_DecodeData_Params, decode,
			 .pRangeProfilerObject = profiler);
	CHECK(cuptiRangeProfilerDecodeData(&decode));
	CUPTI_PARAMETERS(CUpti_Profiler_Host_EvaluateToGpuValues_Params, evaluate,
			 .pHostObject = host, .pCounterDataImage = image,
			 .counterDataImageSize = image_size, .ppMetricNames = metrics,
			 .numMetrics = metric_count, .pMetricValues = values);
	CHECK(cuptiProfilerHostEvaluateToGpuValues(&evaluate));
	for (size_t i = 0; i < metric_count; i++)
		totals[i] += values[i];
	launch_count++;
}

static void CUPTIAPI on_call(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
			     const void *data)
{
	static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
	static _Thread_local unsigned depth;
	const CUpti_CallbackData *call = data;
	(void)unused, (void)domain;

	if (id == CUPTI_DRIVER_TRACE_CBID_cuProfilerStart ||
	    id == CUPTI_DRIVER_TRACE_CBID_cuProfilerStop) {
		is_waiting = id == CUPTI_DRIVER_TRACE_CBID_cuProfilerStop;
	} else if (call->callbackSite == CUPTI_API_ENTER) {
		if (!is_waiting && launch_count < launch_limit && !depth++) {
			pthread_mutex_lock(&one_at_a_time);
			before_launch(call->context);
		}
	} else if (depth && !--depth) {
		after_launch();
		pthread_mutex_unlock(&one_at_a_time);
	}
}

static void print_totals(void)
{
	printf("launches %zu\npasses %zu\n", launch_count, pass_count);
	for (size_t i = 0; i < metric_count; i++)
		printf("%s %.0f\n", metrics[i], totals[i]);
}

static void read_metrics(const char *list)
{
	/* A name takes at least one character of the list. */
	size_t most = strlen(list) + 1;

	metrics = calloc(most, sizeof(*metrics));
	values = calloc(most, sizeof(*values));
	totals = calloc(most, sizeof(*totals));
	for (char *rest = strdup(list); rest;)
		metrics[metric_count++] = strsep(&rest, ",");
}

int InitializeInjection(void)
{
	static const CUpti_CallbackId ids[] = { CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel,
						CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx,
						CUPTI_DRIVER_TRACE_CBID_cuProfilerStart,
						CUPTI_DRIVER_TRACE_CBID_cuProfilerStop };
	const char *list = getenv("STOCK_METRICS"), *count = getenv("STOCK_COUNT");
	CUpti_SubscriberHandle subscriber;

	read_metrics(list ? list : "");
	if (count)
		launch_limit = strtoul(count, NULL, 10);
	is_waiting = getenv("STOCK_WAIT") != NULL;
	CHECK(cuptiSubscribe(&subscriber, on_call, NULL));
	for (size_t i = 0; i < sizeof(ids) / sizeof(*ids); i++)
		CHECK(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, ids[i]));
	atexit(print_totals);
	return 1;
}
