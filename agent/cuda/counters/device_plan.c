#include "agent/cuda/counters/device_plan.h"

#include <stdio.h>

#include "agent/base/threads.h"
#include "agent/cuda/counters/route.h"
#include "agent/session/device_report.h"
#include "proto/message.h"
#include "proto/support/gpu_uuid.h"

#define NAME_BYTES 256

static const struct {
	const char *name;
	CUdevice_attribute attribute;
} reported_attributes[] = {
	{ "clock_rate", CU_DEVICE_ATTRIBUTE_CLOCK_RATE },
	{ "compute_capability_major", CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR },
	{ "compute_capability_minor", CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR },
	{ "cu_count", CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT },
	{ "global_memory_bus_width", CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH },
	{ "llc_cache_size", CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE },
	{ "max_blocks_per_cu", CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR },
	{ "max_registers_per_block", CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK },
	{ "max_registers_per_cu", CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR },
	{ "max_shared_memory_per_block", CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK },
	{ "max_shared_memory_per_block_optin",
	  CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN },
	{ "max_shared_memory_per_cu", CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR },
	{ "max_threads_per_block", CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK },
	{ "max_threads_per_cu", CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR },
	{ "memory_clock_rate", CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE },
	{ "reserved_shared_memory_per_block",
	  CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK },
	{ "warp_size", CU_DEVICE_ATTRIBUTE_WARP_SIZE },
};

/* Zero where the driver does not know the attribute. */
static int attribute_of(CUdevice ordinal, CUdevice_attribute attribute)
{
	int value;

	return api.cuDeviceGetAttribute(&value, attribute, ordinal) ? 0 : value;
}

static void add_attributes(struct device_report *report, CUdevice ordinal)
{
	int warp_size = attribute_of(ordinal, CU_DEVICE_ATTRIBUTE_WARP_SIZE);
	int threads = attribute_of(ordinal, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
	size_t memory;
	int value;

	for (size_t i = 0; i < COUNT_OF(reported_attributes); i++)
		if (!api.cuDeviceGetAttribute(&value, reported_attributes[i].attribute, ordinal))
			device_report_add(report, reported_attributes[i].name, value);
	if (warp_size && threads)
		device_report_add(report, "max_warps_per_cu", (double)threads / warp_size);
	if (api.cuDeviceTotalMem && !api.cuDeviceTotalMem(&memory, ordinal))
		device_report_add(report, "total_memory", (double)memory);
}

static void format_uuid(CUdevice ordinal, char text[GPU_UUID_TEXT_BYTES])
{
	CUuuid uuid;

	if (api.cuDeviceGetUuid_v2 && !api.cuDeviceGetUuid_v2(&uuid, ordinal))
		gpu_uuid_format(uuid.bytes, text);
	else
		snprintf(text, GPU_UUID_TEXT_BYTES, "ordinal-%d", ordinal);
}

static bool may_use_range_profiler(const Acu__Settings *settings)
{
	return settings->counter_access == ACU__SETTINGS__COUNTER_ACCESS__ACCESS_AUTO ||
	       settings->counter_access == ACU__SETTINGS__COUNTER_ACCESS__ACCESS_CONTEXT;
}

/* `context` is for trying the counters, and NULL in a trace. */
static void introduce(struct device *device, CUcontext context)
{
	struct device_report report;
	char name[NAME_BYTES] = "";
	char uuid[GPU_UUID_TEXT_BYTES];
	char refusal[REFUSAL_BYTES] = "";
	const char *chip = "";

	api.cuDeviceGetName(name, sizeof(name), device->ordinal);
	format_uuid(device->ordinal, uuid);
	device_report_init(&report, "cuda", device->ordinal);
	add_attributes(&report, device->ordinal);
	report.message.name = name;
	report.message.uuid = uuid;
	report.message.can_count_device_wide = api_can_replay();
	if (!api.has_instruction_counts)
		report.message.why_no_counts = "this CUPTI cannot count instructions";
	if (!api.has_warp_sampling)
		report.message.why_no_warp_samples = "this CUPTI cannot sample warps";
	report.message.counter_refusal = api_can_replay() ? refusal : api.why_no_replay;
	if (api_can_replay() && device->program->is_exiting) {
		report.message.counter_refusal = (char *)reason_text(REASON_EXITING);
	} else if (api_can_replay() && context &&
		   may_use_range_profiler(device->program->settings)) {
		struct thread_name own = threads_claim_new();

		range_profiler_probe(context, device->ordinal, &chip, refusal);
		threads_stop_claiming(own);
		program_renew_exit_handler(device->program);
	}
	report.message.chip = (char *)chip;

	device->plan = device_report_send(&report);
	device->cache_bytes = attribute_of(device->ordinal, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
	device->cycles_per_ns =
		attribute_of(device->ordinal, CU_DEVICE_ATTRIBUTE_CLOCK_RATE) / 1e6 *
		attribute_of(device->ordinal, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
	device->reaches_pageable_memory =
		attribute_of(device->ordinal, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS);
}

struct device *device_plan_find_device(struct program *program, CUdevice ordinal)
{
	if (ordinal < 0 || ordinal >= DEVICES_MAX)
		return NULL;
	program->devices[ordinal].program = program;
	program->devices[ordinal].ordinal = ordinal;
	return &program->devices[ordinal];
}

bool device_plan_fetch(struct context *context)
{
	CUdevice ordinal;

	if (context->device && context->device->plan)
		return true;
	if (!context_enter(context->handle))
		return false;
	if (!api.cuCtxGetDevice(&ordinal))
		context->device = device_plan_find_device(context->program, ordinal);
	if (context->device && !context->device->plan && !context->program->capture_count)
		introduce(context->device, context->handle);
	context_leave();
	return context->device && context->device->plan;
}

const Acu__DevicePlan *device_plan_of_group(struct device *device, Acu__CounterGroup group)
{
	Acu__WorkerReply **reply = &device->group_plans[group];
	Acu__PlanRequest request = ACU__PLAN_REQUEST__INIT;

	request.device = device->plan->device;
	request.group = group;
	if (!*reply)
		*reply = link_call(AGENT_MESSAGE(PLAN_REQUEST, plan_request, &request));
	return *reply && (*reply)->kind_case == ACU__WORKER_REPLY__KIND_PLAN &&
			       (*reply)->plan->passes
		       ? (*reply)->plan
		       : NULL;
}

bool device_plan_skips(const Acu__DevicePlan *plan, uint32_t ordinal)
{
	size_t passed = 0;

	while (passed < plan->n_skipped && plan->skipped[passed] <= ordinal)
		passed++;
	return passed % 2;
}

const Acu__DevicePlan *device_plan_for_trace(uintptr_t address)
{
	struct device *device = (struct device *)address;

	if (device && !device->plan)
		introduce(device, NULL);
	return device ? device->plan : NULL;
}

void device_plan_forget_all(struct program *program)
{
	for (size_t i = 0; i < DEVICES_MAX; i++) {
		struct device *device = &program->devices[i];

		message_free(device->plan);
		device->plan = NULL;
		device->launch_count = 0;
		device->has_polling_kernel = false;
		for (size_t group = 0; group < COUNT_OF(device->group_plans); group++) {
			message_free(device->group_plans[group]);
			device->group_plans[group] = NULL;
		}
	}
}
