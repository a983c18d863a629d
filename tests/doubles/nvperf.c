/*
 * The combiner of libnvperf_host.so, over the CUPTI double's counter data. It is linked into that
 * double, since the real CUPTI would take a file of that name on LD_LIBRARY_PATH for its own.
 */
#include "daemon/backends/cupti/nvperf.h"

#include "tests/doubles/counter_image.h"

int NVPW_InitializeHost(struct nvperf_header *parameters)
{
	(void)parameters;
	return 0;
}

int NVPW_CounterData_ExtractCounterDataPrefix(struct nvperf_prefix *parameters)
{
	parameters->prefix_bytes = sizeof(struct image);
	return 0;
}

int NVPW_CounterData_CalculateCounterDataImageCopySize(struct nvperf_copy *parameters)
{
	parameters->image_bytes = sizeof(struct image) + parameters->ranges * sizeof(struct range);
	return 0;
}

int NVPW_CounterData_InitializeCounterDataImageCopy(struct nvperf_copy *parameters)
{
	*(struct image *)parameters->image = (struct image){ 0 };
	return 0;
}

int NVPW_CounterDataCombiner_Create(struct nvperf_create *parameters)
{
	parameters->combiner = parameters->image;
	return 0;
}

int NVPW_CounterDataCombiner_Destroy(struct nvperf_destroy *parameters)
{
	(void)parameters;
	return 0;
}

int NVPW_CounterDataCombiner_CreateRange(struct nvperf_range *parameters)
{
	struct image *image = (struct image *)parameters->combiner;

	parameters->range = image->count;
	image->ranges[image->count++] = (struct range){ 0 };
	return 0;
}

int NVPW_CounterDataCombiner_SumIntoRange(struct nvperf_sum *parameters)
{
	struct range *sum = ((struct image *)parameters->combiner)->ranges;
	const struct range *added =
		&((const struct image *)parameters->source)->ranges[parameters->source_range];

	sum->passes = sum->planned_passes = 1;
	sum->threads += added->threads;
	sum->input += added->input;
	sum->has_touched_host |= added->has_touched_host;
	return 0;
}

int NVPW_CounterDataCombiner_AccumulateIntoRange(struct nvperf_accumulate *parameters)
{
	struct image *image = (struct image *)parameters->combiner;
	const struct image *source = (const struct image *)parameters->source;

	if (parameters->range >= image->count || parameters->source_range >= source->count)
		return -1;

	struct range *range = &image->ranges[parameters->range];
	const struct range *added = &source->ranges[parameters->source_range];
	if (!range->passes)
		*range = *added;
	range->passes |= added->passes;
	range->input_varied |= added->input_varied || added->input != range->input;
	return 0;
}
