/* Exact counts for each instruction, from code that CUPTI patches for the length of a pass. */
#include "agent/cuda/replay/watchdog.h"
#include "agent/cuda/source/instrument.h"
#include "agent/cuda/source/values.h"
#include "proto/protocol.h"
#include "proto/replay_mode.h"
#include "proto/support/cupti_parameters.h"

/* Patched code can be this much slower. */
#define SLOWDOWN 20

#define WHY_REFUSED "CUPTI would not count its instructions"

static const char *const metric_names[] = {
	[ACU__INSTRUCTION_COUNTER__EXECUTED] = "smsp__sass_inst_executed",
	[ACU__INSTRUCTION_COUNTER__THREAD_EXECUTED] = "smsp__sass_thread_inst_executed",
	[ACU__INSTRUCTION_COUNTER__GLOBAL_SECTORS] = "smsp__sass_sectors_mem_global",
	[ACU__INSTRUCTION_COUNTER__IDEAL_GLOBAL_SECTORS] = "smsp__sass_sectors_mem_global_ideal",
	[ACU__INSTRUCTION_COUNTER__SHARED_WAVEFRONTS] =
		"smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared",
	[ACU__INSTRUCTION_COUNTER__IDEAL_SHARED_WAVEFRONTS] =
		"smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared_ideal",
};

/* CUPTI takes one choice of metrics for each device in the life of a process. */
static struct choice {
	bool is_made;
	size_t count;
	CUpti_SassMetrics_Config metrics[COUNT_OF(metric_names)];
} choices[DEVICES_MAX];

static const struct choice *choice;
/* NULL while it is off. */
static CUcontext context;

static size_t find_metrics(struct choice *new_choice, const char *chip)
{
	size_t count = 0;

	for (; count < COUNT_OF(metric_names); count++) {
		CUPTI_PARAMETERS(CUpti_SassMetrics_GetProperties_Params, query, .pChipName = chip,
				 .pMetricName = metric_names[count]);

		if (api.cuptiSassMetricsGetProperties(&query))
			break;
		new_choice->metrics[count] =
			(CUpti_SassMetrics_Config){ query.metric.metricId,
						    CUPTI_SASS_METRICS_OUTPUT_GRANULARITY_GPU };
	}
	if (count == COUNT_OF(metric_names))
		return count;
	return count < ACU__INSTRUCTION_COUNTER__GLOBAL_SECTORS
		       ? 0
		       : ACU__INSTRUCTION_COUNTER__GLOBAL_SECTORS;
}

static const struct choice *choose(CUdevice ordinal)
{
	struct choice *own = &choices[ordinal];
	CUPTI_PARAMETERS(CUpti_Device_GetChipName_Params, name, .deviceIndex = ordinal);

	if (!own->is_made && !api.cuptiDeviceGetChipName(&name)) {
		CUPTI_PARAMETERS(CUpti_SassMetricsSetConfig_Params, config,
				 .numOfMetricConfig = find_metrics(own, name.pChipName),
				 .pConfigs = own->metrics, .deviceIndex = ordinal);

		if (config.numOfMetricConfig && !api.cuptiSassMetricsSetConfig(&config))
			own->count = config.numOfMetricConfig;
	}
	own->is_made = true;
	return own;
}

static const char *switch_on(const struct hold *hold)
{
	CUPTI_PARAMETERS(CUpti_SassMetricsEnable_Params, begin, .ctx = hold->context->handle,
			 .enableLazyPatching = 1);

	if (hold->counted == COUNT_SPANS && !replay_mode_measures_ranges(settings->replay_mode))
		return WHY_NO_COUNTS_OF_GRAPHS;
	hold->context->has_counted_instructions = true;
	choice = choose(hold->context->device->ordinal);
	if (!choice->count || api.cuptiSassMetricsEnable(&begin))
		return WHY_REFUSED;
	context = begin.ctx;
	watchdog_expect_slowdown(SLOWDOWN);
	return NULL;
}

static void switch_off(void)
{
	CUPTI_PARAMETERS(CUpti_SassMetricsDisable_Params, end, .ctx = context);

	if (context)
		api.cuptiSassMetricsDisable(&end);
	context = NULL;
	watchdog_expect_slowdown(1);
}

static void take_record(const CUpti_SassMetrics_Data *record)
{
	for (uint32_t i = 0; i < choice->count; i++)
		if (record->pInstanceValues->metricId == choice->metrics[i].metricId)
			readings_add((struct reading){ record->cubinCrc, record->functionName,
						       record->pcOffset, i,
						       record->pInstanceValues->value });
}

static const char *flush(size_t count, bool is_kept)
{
	CUpti_SassMetrics_Data *records = calloc(count, sizeof(*records));
	CUpti_SassMetrics_InstanceValue *values = calloc(count, sizeof(*values));
	CUPTI_PARAMETERS(CUpti_SassMetricsFlushData_Params, order, .ctx = context,
			 .numOfPatchedInstructionRecords = count, .numOfInstances = 1,
			 .pMetricsData = records);
	const char *why = records && values ? NULL : "the host ran out of memory";

	for (size_t i = 0; !why && i < count; i++)
		records[i] = (CUpti_SassMetrics_Data){ .structSize = sizeof(*records),
						       .pInstanceValues = &values[i] };
	if (!why && api.cuptiSassMetricsFlushData(&order))
		why = WHY_REFUSED;
	for (size_t i = 0; !why && is_kept && i < count; i++)
		take_record(&records[i]);
	free(records);
	free(values);
	return why;
}

static const char *read_all(bool is_kept)
{
	CUPTI_PARAMETERS(CUpti_SassMetricsGetDataProperties_Params, shape, .ctx = context);

	if (api.cuptiSassMetricsGetDataProperties(&shape))
		return WHY_REFUSED;
	if (!shape.numOfPatchedInstructionRecords)
		return NULL;
	return shape.numOfInstances == 1 ? flush(shape.numOfPatchedInstructionRecords, is_kept)
					 : WHY_REFUSED;
}

/* Our own kernels are counted too. */
static const char *begin(void)
{
	return read_all(false);
}

static const char *end(Acu__SourceValues *message)
{
	const char *why = read_all(true);

	message->has_accesses = choice->count == COUNT_OF(metric_names);
	return why || readings_count() ? why : "CUPTI counted none of its instructions";
}

void instruction_counter_leave_context(struct context *ending)
{
	CUPTI_PARAMETERS(CUpti_SassMetricsEnable_Params, begin, .ctx = ending->handle,
			 .enableLazyPatching = 1);

	if (ending->has_counted_instructions && choices[ending->device->ordinal].count)
		api.cuptiSassMetricsEnable(&begin);
}

void instruction_counter_leave_device(struct context *current)
{
	if (!current->has_counted_instructions || !choices[current->device->ordinal].count)
		return;

	CUPTI_PARAMETERS(CUpti_SassMetricsUnsetConfig_Params, end,
			 .deviceIndex = current->device->ordinal);
	api.cuptiSassMetricsUnsetConfig(&end);
	choices[end.deviceIndex].count = 0;
}

const struct instrument instruction_counter = { switch_on, switch_off, NULL, begin, end };
