#include "daemon/backends/cupti/combiner.h"

#include "daemon/backends/cupti/nvperf.h"
#include "proto/protocol.h"
#include "proto/support/failure.h"
#include "proto/support/library.h"

#define RANGE_NAME "0"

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
	struct nvperf_header start = { sizeof(start), NULL };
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
	NVPERF_PARAMETERS(nvperf_prefix, prefix_bytes, layout, .source = data->bytes,
			  .source_bytes = data->size);

	if (combiner->NVPW_CounterData_ExtractCounterDataPrefix(&layout) ||
	    layout.prefix_bytes > data->size)
		return false;

	g_autofree uint8_t *prefix = layout.prefix = g_malloc(layout.prefix_bytes);
	NVPERF_PARAMETERS(nvperf_copy, image, blank, .prefix = prefix,
			  .prefix_bytes = layout.prefix_bytes, .ranges = 1, .tree_nodes = 1,
			  .name_length = 8, .source = data->bytes);
	if (combiner->NVPW_CounterData_ExtractCounterDataPrefix(&layout) ||
	    combiner->NVPW_CounterData_CalculateCounterDataImageCopySize(&blank) ||
	    blank.image_bytes > COUNTER_IMAGE_MAX_BYTES)
		return false;
	g_byte_array_set_size(merged, blank.image_bytes);
	blank.image = memset(merged->data, 0, merged->len);
	return !combiner->NVPW_CounterData_InitializeCounterDataImageCopy(&blank);
}

static void close_target(const struct combiner *combiner, void *target)
{
	NVPERF_PARAMETERS(nvperf_destroy, combiner, end, .combiner = target);

	if (target)
		combiner->NVPW_CounterDataCombiner_Destroy(&end);
}

/* Gives `merged` its one range if it is empty. Returns NULL on failure. */
static void *open_target(const struct combiner *combiner, GByteArray *merged,
			 const struct counter_data *data)
{
	bool is_first = !merged->len;

	if (is_first && !make_blank(combiner, merged, data))
		return NULL;

	NVPERF_PARAMETERS(nvperf_create, combiner, start, .image = merged->data);
	if (combiner->NVPW_CounterDataCombiner_Create(&start))
		return NULL;

	NVPERF_PARAMETERS(nvperf_range, range, first, .combiner = start.combiner, .name_count = 1,
			  .names = (const char *[]){ RANGE_NAME });
	if (!is_first || !combiner->NVPW_CounterDataCombiner_CreateRange(&first))
		return start.combiner;
	close_target(combiner, start.combiner);
	return NULL;
}

bool combiner_merge(const struct combiner *combiner, GByteArray *merged,
		    const struct counter_data *data, size_t launch)
{
	void *target = open_target(combiner, merged, data);
	/* Unlike a sum, this averages the counters that several passes have. */
	NVPERF_PARAMETERS(nvperf_accumulate, source_weight, add, .combiner = target, .weight = 1,
			  .source = data->bytes, .source_range = launch, .source_weight = 1);
	bool is_merged = target && !combiner->NVPW_CounterDataCombiner_AccumulateIntoRange(&add);

	close_target(combiner, target);
	return is_merged;
}

bool combiner_sum(const struct combiner *combiner, GByteArray *sum, const struct counter_data *data,
		  size_t first, size_t end)
{
	void *target = open_target(combiner, sum, data);
	NVPERF_PARAMETERS(nvperf_sum, source_range, add, .combiner = target, .source = data->bytes);
	bool is_summed = target != NULL;

	for (add.source_range = first; is_summed && add.source_range < end; add.source_range++)
		is_summed = !combiner->NVPW_CounterDataCombiner_SumIntoRange(&add);
	close_target(combiner, target);
	return is_summed;
}
