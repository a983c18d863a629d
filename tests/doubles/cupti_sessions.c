/*
 * CUPTI's older profiling interface, over the double's range profiler. A pass counts only the
 * kernels that run while profiling is enabled.
 *
 * DOUBLE_FAULT  no_sessions: it is refused.
 */
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>

#include "proto/support/cupti_parameters.h"
#include "tests/doubles/cupti_double.h"

static CUpti_Profiler_BeginSession_Params session;
static CUpti_RangeProfiler_Object *profiler;

CUptiResult cuptiProfilerCounterDataImageCalculateScratchBufferSize(
	CUpti_Profiler_CounterDataImage_CalculateScratchBufferSize_Params *pParams)
{
	pParams->counterDataScratchBufferSize = 1;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerCounterDataImageInitializeScratchBuffer(
	CUpti_Profiler_CounterDataImage_InitializeScratchBuffer_Params *pParams)
{
	*pParams->pCounterDataScratchBuffer = 0;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerBeginSession(CUpti_Profiler_BeginSession_Params *pParams)
{
	CUPTI_PARAMETERS(CUpti_RangeProfiler_Enable_Params, enable, .ctx = pParams->ctx);
	CUptiResult result = has_fault("no_sessions") ? CUPTI_ERROR_NOT_SUPPORTED
						      : cuptiRangeProfilerEnable(&enable);

	session = *pParams;
	profiler = enable.pRangeProfilerObject;
	return result;
}

CUptiResult cuptiProfilerEndSession(CUpti_Profiler_EndSession_Params *pParams)
{
	CUPTI_PARAMETERS(CUpti_RangeProfiler_Disable_Params, disable,
			 .pRangeProfilerObject = profiler);
	(void)pParams;

	session_counting = NO_SESSION;
	return cuptiRangeProfilerDisable(&disable);
}

CUptiResult cuptiProfilerSetConfig(CUpti_Profiler_SetConfig_Params *pParams)
{
	CUPTI_PARAMETERS(
		CUpti_RangeProfiler_SetConfig_Params, config, .pRangeProfilerObject = profiler,
		.configSize = pParams->configSize, .pConfig = pParams->pConfig,
		.counterDataImageSize = session.counterDataImageSize,
		.pCounterDataImage = session.pCounterDataImage, .range = session.range,
		.maxRangesPerPass = session.maxRangesPerPass, .passIndex = pParams->passIndex);

	session_counting = SESSION_DISABLED;
	return cuptiRangeProfilerSetConfig(&config);
}

CUptiResult cuptiProfilerUnsetConfig(CUpti_Profiler_UnsetConfig_Params *pParams)
{
	tool_use(TOOL_RANGE_PROFILER, pParams->ctx);
	return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerBeginPass(CUpti_Profiler_BeginPass_Params *pParams)
{
	CUPTI_PARAMETERS(CUpti_RangeProfiler_Start_Params, start, .pRangeProfilerObject = profiler);
	(void)pParams;

	return cuptiRangeProfilerStart(&start);
}

CUptiResult cuptiProfilerEndPass(CUpti_Profiler_EndPass_Params *pParams)
{
	CUPTI_PARAMETERS(CUpti_RangeProfiler_Stop_Params, stop, .pRangeProfilerObject = profiler);
	(void)pParams;

	return cuptiRangeProfilerStop(&stop);
}

CUptiResult cuptiProfilerEnableProfiling(CUpti_Profiler_EnableProfiling_Params *pParams)
{
	tool_use(TOOL_RANGE_PROFILER, pParams->ctx);
	session_counting = SESSION_ENABLED;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerDisableProfiling(CUpti_Profiler_DisableProfiling_Params *pParams)
{
	tool_use(TOOL_RANGE_PROFILER, pParams->ctx);
	session_counting = SESSION_DISABLED;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerFlushCounterData(CUpti_Profiler_FlushCounterData_Params *pParams)
{
	tool_use(TOOL_RANGE_PROFILER, pParams->ctx);
	pParams->numRangesDropped = pParams->numTraceBytesDropped = 0;
	return CUPTI_SUCCESS;
}
