/*
 * CUPTI's PC sampling and SASS metrics, with the habits that they show on an H100: sampling gives
 * nothing while the range profiler has the hardware, and keeps it from the range profiler once it
 * has taken it; it cannot place a kernel that first ran while it was disabled; and it stays full
 * after an overflow. A launch with sampling enabled may crash while another process has the
 * hardware.
 *
 * Every kernel has three instructions, which each thread executes once. The second reaches memory,
 * and takes as many sectors as one more than the first number that the kernel read. Each thread
 * stands for CYCLES_PER_THREAD cycles of a compute unit, of which three quarters are spent there.
 *
 * DOUBLE_FAULT  patch: a patched kernel is not counted. overflow: warp samples are lost.
 */
#include "tests/doubles/cupti_double.h"

#include <cupti_pcsampling.h>
#include <cupti_sass_metrics.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>
#include <zlib.h>

#include "proto/support/macros.h"

#define CYCLES_PER_THREAD 128
#define SAMPLE_BYTES 8
#define KERNELS_MAX 64
#define INSTRUCTION_BYTES 16
#define WARP_THREADS 32

static const char *const stall_names[] = {
	"smsp__pcsamp_sample_count",
	"smsp__pcsamp_warps_issue_stalled_long_scoreboard",
	"smsp__pcsamp_warps_issue_stalled_long_scoreboard_not_issued",
	"smsp__pcsamp_warps_issue_stalled_selected",
};

static const char *const metric_names[] = {
	"smsp__sass_inst_executed",
	"smsp__sass_thread_inst_executed",
	"smsp__sass_sectors_mem_global",
	"smsp__sass_sectors_mem_global_ideal",
	"smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared",
	"smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared_ideal",
};

struct kernels {
	size_t count;
	struct executed_kernel items[KERNELS_MAX];
};

static struct sampler {
	bool is_serial;
	bool is_running;
	bool has_hardware;
	bool is_full;
	int hardware;
	unsigned exponent;
	size_t buffer_bytes;
	struct kernels sampled;
} samplers[CONTEXTS_MAX];

static struct kernels placed, lost, counts[CONTEXTS_MAX];
/* Kernels that ran before any of these tools was used are not lost. */
static bool is_watching;
static uint32_t module_checksum;

static struct executed_kernel *find(struct kernels *kernels, const char *name)
{
	for (size_t i = 0; i < kernels->count; i++)
		if (!strcmp(kernels->items[i].name, name))
			return &kernels->items[i];
	return NULL;
}

static void add(struct kernels *kernels, const struct executed_kernel *kernel)
{
	struct executed_kernel *known = find(kernels, kernel->name);

	if (known)
		known->threads += kernel->threads;
	else if (kernels->count < sizeof(kernels->items) / sizeof(*kernels->items))
		kernels->items[kernels->count++] = *kernel;
}

static void take_hardware(struct sampler *sampler)
{
	sampler->has_hardware = !flock(sampler->hardware, LOCK_EX | LOCK_NB);
}

static bool has_lost_hardware(const struct sampler *sampler)
{
	return !sampler->has_hardware && !tool_is_enabled_anywhere(TOOL_RANGE_PROFILER) &&
	       (flock(sampler->hardware, LOCK_EX | LOCK_NB) || flock(sampler->hardware, LOCK_UN));
}

static uint64_t samples_of(const struct executed_kernel *kernel)
{
	return kernel->threads * CYCLES_PER_THREAD >>
	       samplers[context_index(kernel->context)].exponent;
}

void inspect_kernel(const struct executed_kernel *kernel)
{
	struct sampler *sampler = &samplers[context_index(kernel->context)];
	bool is_sampling_warps = tool_is_enabled(TOOL_PC_SAMPLING, kernel->context);

	is_watching |= count_kernel != NULL;
	if (is_watching && !find(&placed, kernel->name) && !find(&lost, kernel->name))
		add(is_sampling_warps ? &placed : &lost, kernel);
	if (is_sampling_warps && sampler->is_serial)
		take_hardware(sampler);
	if (is_sampling_warps && has_lost_hardware(sampler))
		abort();
	if (sampler->is_running && sampler->has_hardware) {
		add(&sampler->sampled, kernel);
		sampler->is_full |= samples_of(kernel) * SAMPLE_BYTES > sampler->buffer_bytes ||
				    has_fault("overflow");
	}
	if (tool_is_enabled(TOOL_SASS_METRICS, kernel->context) && !has_fault("patch"))
		add(&counts[context_index(kernel->context)], kernel);
}

void inspect_module(const CUpti_ModuleResourceData *module)
{
	/* Modules from PTX have no binary here. */
	if (module->cubinSize)
		module_checksum = crc32_z(0, (const uint8_t *)module->pCubin, module->cubinSize);
}

CUptiResult cuptiGetCubinCrc(CUpti_GetCubinCrcParams *pParams)
{
	pParams->cubinCrc = crc32_z(0, pParams->cubin, pParams->cubinSize);
	return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingEnable(CUpti_PCSamplingEnableParams *pParams)
{
	if (!tool_enable(TOOL_PC_SAMPLING, pParams->ctx))
		return CUPTI_ERROR_INVALID_OPERATION;
	samplers[context_index(pParams->ctx)] = (struct sampler){ .hardware = open_hardware() };
	is_watching = true;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingDisable(CUpti_PCSamplingDisableParams *pParams)
{
	struct sampler *sampler = &samplers[tool_disable(TOOL_PC_SAMPLING, pParams->ctx)];

	close(sampler->hardware);
	*sampler = (struct sampler){ .hardware = -1 };
	return CUPTI_SUCCESS;
}

CUptiResult
cuptiPCSamplingSetConfigurationAttribute(CUpti_PCSamplingConfigurationInfoParams *pParams)
{
	struct sampler *sampler = &samplers[tool_use(TOOL_PC_SAMPLING, pParams->ctx)];

	for (size_t i = 0; i < pParams->numAttributes; i++) {
		const CUpti_PCSamplingConfigurationInfo *info =
			&pParams->pPCSamplingConfigurationInfo[i];

		if (info->attributeType ==
		    CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_PERIOD)
			sampler->exponent = info->attributeData.samplingPeriodData.samplingPeriod;
		if (info->attributeType ==
		    CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_COLLECTION_MODE)
			sampler->is_serial =
				info->attributeData.collectionModeData.collectionMode ==
				CUPTI_PC_SAMPLING_COLLECTION_MODE_KERNEL_SERIALIZED;
		if (info->attributeType ==
		    CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_HARDWARE_BUFFER_SIZE)
			sampler->buffer_bytes =
				info->attributeData.hardwareBufferSizeData.hardwareBufferSize;
	}
	return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetNumStallReasons(CUpti_PCSamplingGetNumStallReasonsParams *pParams)
{
	*pParams->numStallReasons = COUNT_OF(stall_names);
	return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetStallReasons(CUpti_PCSamplingGetStallReasonsParams *pParams)
{
	for (size_t i = 0; i < COUNT_OF(stall_names); i++) {
		pParams->stallReasonIndex[i] = COUNT_OF(stall_names) - 1 - i;
		snprintf(pParams->stallReasons[i], CUPTI_STALL_REASON_STRING_SIZE, "%s",
			 stall_names[pParams->stallReasonIndex[i]]);
	}
	return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingStart(CUpti_PCSamplingStartParams *pParams)
{
	struct sampler *sampler = &samplers[tool_use(TOOL_PC_SAMPLING, pParams->ctx)];

	if (!sampler->is_serial)
		take_hardware(sampler);
	sampler->is_running = true;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingStop(CUpti_PCSamplingStopParams *pParams)
{
	struct sampler *sampler = &samplers[tool_use(TOOL_PC_SAMPLING, pParams->ctx)];

	sampler->is_running = false;
	return CUPTI_SUCCESS;
}

static CUpti_PCSamplingStallReason *add_instruction(CUpti_PCSamplingData *data, const char *name,
						    unsigned index, size_t reason_count)
{
	CUpti_PCSamplingPCData *instruction = &data->pPcData[data->totalNumPcs++];

	instruction->cubinCrc = module_checksum;
	instruction->functionName = (char *)name;
	instruction->pcOffset = (uint64_t)index * INSTRUCTION_BYTES;
	instruction->stallReasonCount = reason_count;
	return instruction->stallReason;
}

CUptiResult cuptiPCSamplingGetData(CUpti_PCSamplingGetDataParams *pParams)
{
	struct sampler *sampler = &samplers[tool_use(TOOL_PC_SAMPLING, pParams->ctx)];
	CUpti_PCSamplingData *data = pParams->pcSamplingData;

	if ((data->hardwareBufferFull = sampler->is_full))
		return CUPTI_ERROR_OUT_OF_MEMORY;
	for (; sampler->sampled.count; sampler->sampled.count--) {
		const struct executed_kernel *kernel =
			&sampler->sampled.items[sampler->sampled.count - 1];
		uint32_t quarter = samples_of(kernel) / 4;

		data->totalSamples += samples_of(kernel);
		if (find(&lost, kernel->name)) {
			data->nonUsrKernelsTotalSamples += samples_of(kernel);
			continue;
		}

		CUpti_PCSamplingStallReason *reasons = add_instruction(data, kernel->name, 1, 2);
		reasons[0] = (CUpti_PCSamplingStallReason){ 2, 2 * quarter };
		reasons[1] = (CUpti_PCSamplingStallReason){ 1, 3 * quarter };
		*add_instruction(data, kernel->name, 0, 1) =
			(CUpti_PCSamplingStallReason){ 3, quarter };
	}
	return CUPTI_SUCCESS;
}

CUptiResult cuptiSassMetricsGetProperties(CUpti_SassMetrics_GetProperties_Params *pParams)
{
	for (size_t i = 0; i < COUNT_OF(metric_names); i++)
		if (!strcmp(pParams->pMetricName, metric_names[pParams->metric.metricId = i]))
			return CUPTI_SUCCESS;
	return CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiSassMetricsSetConfig(CUpti_SassMetricsSetConfig_Params *pParams)
{
	static unsigned calls;
	(void)pParams;

	return calls++ ? CUPTI_ERROR_INVALID_OPERATION : CUPTI_SUCCESS;
}

CUptiResult cuptiSassMetricsUnsetConfig(CUpti_SassMetricsUnsetConfig_Params *pParams)
{
	(void)pParams;
	tools_drop_sass_state();
	return CUPTI_SUCCESS;
}

CUptiResult cuptiSassMetricsEnable(CUpti_SassMetricsEnable_Params *pParams)
{
	is_watching = true;
	return tool_enable(TOOL_SASS_METRICS, pParams->ctx) ? CUPTI_SUCCESS
							    : CUPTI_ERROR_INVALID_OPERATION;
}

CUptiResult cuptiSassMetricsDisable(CUpti_SassMetricsDisable_Params *pParams)
{
	counts[tool_disable(TOOL_SASS_METRICS, pParams->ctx)].count = 0;
	return CUPTI_SUCCESS;
}

#define RECORDS_PER_KERNEL 8

CUptiResult cuptiSassMetricsGetDataProperties(CUpti_SassMetricsGetDataProperties_Params *pParams)
{
	pParams->numOfInstances = 1;
	pParams->numOfPatchedInstructionRecords =
		counts[tool_use(TOOL_SASS_METRICS, pParams->ctx)].count * RECORDS_PER_KERNEL;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiSassMetricsFlushData(CUpti_SassMetricsFlushData_Params *pParams)
{
	struct kernels *counted = &counts[tool_use(TOOL_SASS_METRICS, pParams->ctx)];
	CUpti_SassMetrics_Data *record = pParams->pMetricsData;

	for (; counted->count; counted->count--) {
		const struct executed_kernel *kernel = &counted->items[counted->count - 1];
		uint64_t warps = kernel->threads / WARP_THREADS;
		/* The instruction, the metric and the value. */
		const uint64_t rows[RECORDS_PER_KERNEL][3] = {
			{ 2, 0, warps },
			{ 1, 0, warps },
			{ 0, 0, warps },
			{ 2, 1, kernel->threads },
			{ 1, 1, kernel->threads },
			{ 0, 1, kernel->threads },
			{ 1, 2, kernel->input + 1ULL },
			{ 1, 3, 1 },
		};

		for (size_t i = 0; i < RECORDS_PER_KERNEL; i++, record++) {
			record->cubinCrc = module_checksum;
			record->functionName = kernel->name;
			record->pcOffset = rows[i][0] * INSTRUCTION_BYTES;
			*record->pInstanceValues =
				(CUpti_SassMetrics_InstanceValue){ rows[i][1], rows[i][2] };
		}
	}
	return CUPTI_SUCCESS;
}
