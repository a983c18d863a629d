/*
 * The combiner of libnvperf_host.so, over the CUPTI double's counter data. It is linked into that
 * double, since the real CUPTI would take a file of that name on LD_LIBRARY_PATH for its own.
 */
#include <nvperf_host.h>
#include <nvperf_target.h>

#include "tests/doubles/counter_image.h"

NVPA_Status NVPW_InitializeHost(NVPW_InitializeHost_Params *pParams)
{
	(void)pParams;
	return NVPA_STATUS_SUCCESS;
}

NVPA_Status
NVPW_CounterData_ExtractCounterDataPrefix(NVPW_CounterData_ExtractCounterDataPrefix_Params *pParams)
{
	pParams->counterDataPrefixSize = sizeof(struct image);
	return NVPA_STATUS_SUCCESS;
}

NVPA_Status NVPW_CounterData_CalculateCounterDataImageCopySize(
	NVPW_CounterData_CalculateCounterDataImageCopySize_Params *pParams)
{
	pParams->copyDataImageCounterSize =
		sizeof(struct image) + pParams->maxNumRanges * sizeof(struct range);
	return NVPA_STATUS_SUCCESS;
}

NVPA_Status NVPW_CounterData_InitializeCounterDataImageCopy(
	NVPW_CounterData_InitializeCounterDataImageCopy_Params *pParams)
{
	*(struct image *)pParams->pCounterDataDst = (struct image){ 0 };
	return NVPA_STATUS_SUCCESS;
}

NVPA_Status NVPW_CounterDataCombiner_Create(NVPW_CounterDataCombiner_Create_Params *pParams)
{
	pParams->pCounterDataCombiner = (NVPA_CounterDataCombiner *)pParams->pCounterDataDst;
	return NVPA_STATUS_SUCCESS;
}

NVPA_Status NVPW_CounterDataCombiner_Destroy(NVPW_CounterDataCombiner_Destroy_Params *pParams)
{
	(void)pParams;
	return NVPA_STATUS_SUCCESS;
}

NVPA_Status
NVPW_CounterDataCombiner_CreateRange(NVPW_CounterDataCombiner_CreateRange_Params *pParams)
{
	struct image *image = (struct image *)pParams->pCounterDataCombiner;

	pParams->rangeIndexDst = image->count;
	image->ranges[image->count++] = (struct range){ 0 };
	return NVPA_STATUS_SUCCESS;
}

NVPA_Status
NVPW_CounterDataCombiner_SumIntoRange(NVPW_CounterDataCombiner_SumIntoRange_Params *pParams)
{
	struct range *sum = ((struct image *)pParams->pCounterDataCombiner)->ranges;
	const struct range *added =
		&((const struct image *)pParams->pCounterDataSrc)->ranges[pParams->rangeIndexSrc];

	sum->passes = sum->planned_passes = 1;
	sum->threads += added->threads;
	sum->input += added->input;
	sum->has_touched_host |= added->has_touched_host;
	return NVPA_STATUS_SUCCESS;
}

NVPA_Status NVPW_CounterDataCombiner_AccumulateIntoRange(
	NVPW_CounterDataCombiner_AccumulateIntoRange_Params *pParams)
{
	struct image *image = (struct image *)pParams->pCounterDataCombiner;
	const struct image *source = (const struct image *)pParams->pCounterDataSrc;

	if (pParams->rangeIndexDst >= image->count || pParams->rangeIndexSrc >= source->count)
		return NVPA_STATUS_INVALID_ARGUMENT;

	struct range *range = &image->ranges[pParams->rangeIndexDst];
	const struct range *added = &source->ranges[pParams->rangeIndexSrc];
	if (!range->passes)
		*range = *added;
	range->passes |= added->passes;
	range->input_varied |= added->input_varied || added->input != range->input;
	return NVPA_STATUS_SUCCESS;
}
