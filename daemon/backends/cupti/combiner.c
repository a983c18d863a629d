#include "daemon/backends/cupti/combiner.h"

#include <nvperf_host.h>
#include <nvperf_target.h>

#include "proto/protocol.h"
#include "proto/support/cupti_parameters.h"
#include "proto/support/failure.h"
#include "proto/support/library.h"

#define RANGE_NAME "0"
#define ONE_RANGE .maxNumRanges = 1, .maxNumRangeTreeNodes = 1, .maxRangeNameLength = 8

#define COMBINER_FUNCTIONS(X)                                           \
	X(NVPW_InitializeHost, REQUIRED)                                \
	X(NVPW_CounterData_ExtractCounterDataPrefix, REQUIRED)          \
	X(NVPW_CounterData_CalculateCounterDataImageCopySize, REQUIRED) \
	X(NVPW_CounterData_InitializeCounterDataImageCopy, REQUIRED)    \
	X(NVPW_CounterDataCombiner_Create, REQUIRED)                    \
	X(NVPW_CounterDataCombiner_CreateRange, REQUIRED)               \
	X(NVPW_CounterDataCombiner_AccumulateIntoRange, REQUIRED)       \
	X(NVPW_CounterDataCombiner_SumIntoRange, REQUIRED)              \
	X(NVPW_CounterDataCombiner_Destroy, REQUIRED)

struct combiner {
	COMBINER_FUNCTIONS(LIBRARY_MEMBER)
};

struct combiner *combiner_open(const char *cupti_path, GError **error)
{
	CUPTI_PARAMETERS(NVPW_InitializeHost_Params, start, .pPriv = NULL);
	g_autofree char *folder = g_path_get_dirname(cupti_path);
	g_autofree char *beside = g_build_filename(folder, NVPERF_LIBRARY, NULL);
	struct combiner combiner;

	/* Only the copy that this CUPTI is linked with, or came with, is sure to read its data. */
	if (LIBRARY_BIND(library_open(cupti_path), COMBINER_FUNCTIONS, &combiner) &&
	    LIBRARY_BIND(library_open(beside), COMBINER_FUNCTIONS, &combiner))
		failure_set(error, "passes cannot be combined, as %s is missing or too old",
			    beside);
	else if (combiner.NVPW_InitializeHost(&start))
		failure_set(error,
			    "passes cannot be combined, as " NVPERF_LIBRARY " does not start");
	else
		return g_memdup2(&combiner, sizeof(combiner));
	return NULL;
}

/* Makes room for one range with the counters of `data`. */
static bool make_blank(const struct combiner *combiner, GByteArray *merged,
		       const struct counter_data *data)
{
	CUPTI_PARAMETERS(NVPW_CounterData_ExtractCounterDataPrefix_Params, layout,
			 .pCounterDataSrc = data->bytes, .counterDataSrcSize = data->size);

	if (combiner->NVPW_CounterData_ExtractCounterDataPrefix(&layout) ||
	    layout.counterDataPrefixSize > data->size)
		return false;

	g_autofree uint8_t *prefix = g_malloc(layout.counterDataPrefixSize);
	CUPTI_PARAMETERS(NVPW_CounterData_CalculateCounterDataImageCopySize_Params, size,
			 .pCounterDataPrefix = prefix,
			 .counterDataPrefixSize = layout.counterDataPrefixSize, ONE_RANGE,
			 .pCounterDataSrc = data->bytes);
	layout.pCounterDataPrefix = prefix;
	if (combiner->NVPW_CounterData_ExtractCounterDataPrefix(&layout) ||
	    combiner->NVPW_CounterData_CalculateCounterDataImageCopySize(&size) ||
	    size.copyDataImageCounterSize > COUNTER_IMAGE_MAX_BYTES)
		return false;
	g_byte_array_set_size(merged, size.copyDataImageCounterSize);
	memset(merged->data, 0, merged->len);

	CUPTI_PARAMETERS(NVPW_CounterData_InitializeCounterDataImageCopy_Params, blank,
			 .pCounterDataPrefix = prefix,
			 .counterDataPrefixSize = layout.counterDataPrefixSize, ONE_RANGE,
			 .pCounterDataSrc = data->bytes, .pCounterDataDst = merged->data);
	return !combiner->NVPW_CounterData_InitializeCounterDataImageCopy(&blank);
}

static void close_target(const struct combiner *combiner, NVPA_CounterDataCombiner *target)
{
	CUPTI_PARAMETERS(NVPW_CounterDataCombiner_Destroy_Params, end,
			 .pCounterDataCombiner = target);

	if (target)
		combiner->NVPW_CounterDataCombiner_Destroy(&end);
}

/* Gives `merged` its one range if it is empty. Returns NULL on failure. */
static NVPA_CounterDataCombiner *open_target(const struct combiner *combiner, GByteArray *merged,
					     const struct counter_data *data)
{
	bool is_first = !merged->len;

	if (is_first && !make_blank(combiner, merged, data))
		return NULL;

	CUPTI_PARAMETERS(NVPW_CounterDataCombiner_Create_Params, start,
			 .pCounterDataDst = merged->data);
	if (combiner->NVPW_CounterDataCombiner_Create(&start))
		return NULL;

	CUPTI_PARAMETERS(NVPW_CounterDataCombiner_CreateRange_Params, range,
			 .pCounterDataCombiner = start.pCounterDataCombiner, .numDescriptions = 1,
			 .ppDescriptions = (const char *[]){ RANGE_NAME });
	if (!is_first || !combiner->NVPW_CounterDataCombiner_CreateRange(&range))
		return start.pCounterDataCombiner;
	close_target(combiner, start.pCounterDataCombiner);
	return NULL;
}

bool combiner_merge(const struct combiner *combiner, GByteArray *merged,
		    const struct counter_data *data, size_t launch)
{
	NVPA_CounterDataCombiner *target = open_target(combiner, merged, data);
	/* Unlike a sum, this averages the counters that several passes have. */
	CUPTI_PARAMETERS(NVPW_CounterDataCombiner_AccumulateIntoRange_Params, add,
			 .pCounterDataCombiner = target, .dstMultiplier = 1,
			 .pCounterDataSrc = data->bytes, .rangeIndexSrc = launch,
			 .srcMultiplier = 1);
	bool is_merged = target && !combiner->NVPW_CounterDataCombiner_AccumulateIntoRange(&add);

	close_target(combiner, target);
	return is_merged;
}

bool combiner_sum(const struct combiner *combiner, GByteArray *sum, const struct counter_data *data,
		  size_t first, size_t end)
{
	NVPA_CounterDataCombiner *target = open_target(combiner, sum, data);
	CUPTI_PARAMETERS(NVPW_CounterDataCombiner_SumIntoRange_Params, add,
			 .pCounterDataCombiner = target, .pCounterDataSrc = data->bytes);
	bool is_summed = target != NULL;

	for (add.rangeIndexSrc = first; is_summed && add.rangeIndexSrc < end; add.rangeIndexSrc++)
		is_summed = !combiner->NVPW_CounterDataCombiner_SumIntoRange(&add);
	close_target(combiner, target);
	return is_summed;
}
