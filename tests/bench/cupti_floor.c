/*
 * What a launch costs under a CUPTI subscriber that does nothing. With FLOOR_PROFILER, it tries the
 * counters once, as the agent does.
 */
#include <cupti.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <stdbool.h>
#include <stdlib.h>

#include "proto/support/cupti_parameters.h"

int InitializeInjection(void);

static bool must_try_counters;

static void try_counters(CUcontext context)
{
	CUPTI_PARAMETERS(CUpti_Profiler_Initialize_Params, start, .pPriv = NULL);
	CUPTI_PARAMETERS(CUpti_RangeProfiler_Enable_Params, enable, .ctx = context);

	must_try_counters = false;
	if (cuptiProfilerInitialize(&start) || cuptiRangeProfilerEnable(&enable))
		abort();

	CUPTI_PARAMETERS(CUpti_RangeProfiler_Disable_Params, disable,
			 .pRangeProfilerObject = enable.pRangeProfilerObject);
	if (cuptiRangeProfilerDisable(&disable))
		abort();
}

static void CUPTIAPI on_launch(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
			       const void *data)
{
	(void)unused, (void)domain, (void)id;
	if (must_try_counters)
		try_counters(((const CUpti_CallbackData *)data)->context);
}

int InitializeInjection(void)
{
	CUpti_SubscriberHandle subscriber;

	must_try_counters = getenv("FLOOR_PROFILER") != NULL;
	if (cuptiSubscribe(&subscriber, on_launch, NULL) ||
	    cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
				CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel))
		abort();
	return 1;
}
