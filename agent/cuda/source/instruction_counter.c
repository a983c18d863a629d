#include "agent/cuda/source/instruction_counter.h"

#include "proto/support/cupti_parameters.h"
#include "proto/support/macros.h"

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

static size_t find_metrics(struct device *device, const char *chip)
{
	size_t count = 0;

	for (; count < COUNT_OF(metric_names); count++) {
		CUPTI_PARAMETERS(CUpti_SassMetrics_GetProperties_Params, query, .pChipName = chip,
				 .pMetricName = metric_names[count]);

		if (api.cuptiSassMetricsGetProperties(&query))
			break;
		device->instruction_metrics[count] =
			(CUpti_SassMetrics_Config){ query.metric.metricId,
						    CUPTI_SASS_METRICS_OUTPUT_GRANULARITY_GPU };
	}
	if (count == COUNT_OF(metric_names))
		return count;
	return count < ACU__INSTRUCTION_COUNTER__GLOBAL_SECTORS
		       ? 0
		       : ACU__INSTRUCTION_COUNTER__GLOBAL_SECTORS;
}

static void choose_metrics(struct device *device)
{
	CUPTI_PARAMETERS(CUpti_Device_GetChipName_Params, name, .deviceIndex = device->ordinal);

	device->has_chosen_instruction_metrics = true;
	if (api.cuptiDeviceGetChipName(&name))
		return;

	CUPTI_PARAMETERS(CUpti_SassMetricsSetConfig_Params, config,
			 .numOfMetricConfig = find_metrics(device, name.pChipName),
			 .pConfigs = device->instruction_metrics, .deviceIndex = device->ordinal);
	if (config.numOfMetricConfig && !api.cuptiSassMetricsSetConfig(&config))
		device->instruction_metric_count = config.numOfMetricConfig;
}

static bool enable(const struct context *context)
{
	CUPTI_PARAMETERS(CUpti_SassMetricsEnable_Params, begin, .ctx = context->handle,
			 .enableLazyPatching = 1);

	return context->device->instruction_metric_count && !api.cuptiSassMetricsEnable(&begin);
}

enum reason instruction_counter_enable(struct context *context)
{
	context->has_counted_instructions = true;
	if (!context->device->has_chosen_instruction_metrics)
		choose_metrics(context->device);
	return enable(context) ? NO_REASON : REASON_COUNTS_REFUSED;
}

void instruction_counter_disable(const struct context *context)
{
	CUPTI_PARAMETERS(CUpti_SassMetricsDisable_Params, end, .ctx = context->handle);

	api.cuptiSassMetricsDisable(&end);
}

static void take_record(const struct device *device, const CUpti_SassMetrics_Data *record,
			struct values *values)
{
	for (uint32_t i = 0; i < device->instruction_metric_count; i++)
		if (record->pInstanceValues->metricId == device->instruction_metrics[i].metricId)
			values_add(values, (struct value){ record->cubinCrc, record->functionName,
							   record->pcOffset, i,
							   record->pInstanceValues->value });
}

static enum reason flush(const struct context *context, size_t count, struct values *values)
{
	CUpti_SassMetrics_Data *records = calloc(count, sizeof(*records));
	CUpti_SassMetrics_InstanceValue *instances = calloc(count, sizeof(*instances));
	CUPTI_PARAMETERS(CUpti_SassMetricsFlushData_Params, order, .ctx = context->handle,
			 .numOfPatchedInstructionRecords = count, .numOfInstances = 1,
			 .pMetricsData = records);
	enum reason why = records && instances ? NO_REASON : REASON_NO_HOST_MEMORY;

	for (size_t i = 0; !why && i < count; i++)
		records[i] = (CUpti_SassMetrics_Data){ .structSize = sizeof(*records),
						       .pInstanceValues = &instances[i] };
	if (!why && api.cuptiSassMetricsFlushData(&order))
		why = REASON_COUNTS_REFUSED;
	for (size_t i = 0; !why && values && i < count; i++)
		take_record(context->device, &records[i], values);
	free(records);
	free(instances);
	return why;
}

enum reason instruction_counter_read(const struct context *context, struct values *values)
{
	CUPTI_PARAMETERS(CUpti_SassMetricsGetDataProperties_Params, shape, .ctx = context->handle);

	if (api.cuptiSassMetricsGetDataProperties(&shape))
		return REASON_COUNTS_REFUSED;
	if (!shape.numOfPatchedInstructionRecords)
		return NO_REASON;
	return shape.numOfInstances == 1
		       ? flush(context, shape.numOfPatchedInstructionRecords, values)
		       : REASON_COUNTS_REFUSED;
}

bool instruction_counter_has_accesses(const struct device *device)
{
	return device->instruction_metric_count == COUNT_OF(metric_names);
}

void instruction_counter_leave_context(const struct context *ending)
{
	if (ending->has_counted_instructions)
		enable(ending);
}

void instruction_counter_leave_device(struct context *current)
{
	if (!current->has_counted_instructions || !current->device->instruction_metric_count)
		return;

	CUPTI_PARAMETERS(CUpti_SassMetricsUnsetConfig_Params, end,
			 .deviceIndex = current->device->ordinal);
	api.cuptiSassMetricsUnsetConfig(&end);
	current->device->instruction_metric_count = 0;
}
