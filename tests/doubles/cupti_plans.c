/*
 * The real CUPTI's pass plans, with their number of passes appended. To read that number itself,
 * CUPTI would load a library into each target, which takes a third of a scenario's time.
 */
#include <cupti.h>
#include <cupti_profiler_host.h>
#include <dlfcn.h>
#include <string.h>

#include "proto/support/cupti_parameters.h"
#include "tests/doubles/cupti_double.h"

#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

CUptiResult
cuptiProfilerHostGetConfigImageSize(CUpti_Profiler_Host_GetConfigImageSize_Params *pParams)
{
	CUptiResult result = REAL(cuptiProfilerHostGetConfigImageSize)(pParams);

	pParams->configImageSize += sizeof(size_t);
	return result;
}

CUptiResult cuptiProfilerHostGetConfigImage(CUpti_Profiler_Host_GetConfigImage_Params *pParams)
{
	CUpti_Profiler_Host_GetConfigImage_Params image = *pParams;

	image.configImageSize -= sizeof(size_t);

	CUPTI_PARAMETERS(CUpti_Profiler_Host_GetNumOfPasses_Params, plan,
			 .configImageSize = image.configImageSize,
			 .pConfigImage = image.pConfigImage);
	CUptiResult result = REAL(cuptiProfilerHostGetConfigImage)(&image);

	if (!result)
		result = REAL(cuptiProfilerHostGetNumOfPasses)(&plan);
	first_pass_note_plan(image.pConfigImage, image.configImageSize);
	memcpy(image.pConfigImage + image.configImageSize, &plan.numOfPasses, sizeof(size_t));
	return result;
}

CUptiResult cuptiProfilerHostGetNumOfPasses(CUpti_Profiler_Host_GetNumOfPasses_Params *pParams)
{
	if (pParams->configImageSize < sizeof(size_t))
		return CUPTI_ERROR_INVALID_PARAMETER;
	memcpy(&pParams->numOfPasses,
	       pParams->pConfigImage + pParams->configImageSize - sizeof(size_t), sizeof(size_t));
	return CUPTI_SUCCESS;
}
