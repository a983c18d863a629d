/* The PPU's CUPTI facade has a newer file name than interface, and newer functions only as stubs.
 */
#include <cupti.h>
#include <cupti_range_profiler.h>
#include <stdlib.h>

CUptiResult cuptiRangeProfilerEnable(CUpti_RangeProfiler_Enable_Params *pParams)
{
	(void)pParams;
	abort();
}

/* The real one reports success whether or not it enabled anything. */
CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle subscriber,
			      CUpti_CallbackDomain domain)
{
	(void)enable, (void)subscriber, (void)domain;
	return CUPTI_SUCCESS;
}
