#include "agent/cuda/counters/device_plan.h"

#include <stdio.h>

#include "agent/base/threads.h"
#include "agent/cuda/counters/route.h"
#include "agent/cuda/program/context.h"
#include "agent/cuda/program/exit_handler.h"
#include "agent/session/device_report.h"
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

static struct device devices[DEVICES_MAX];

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

	if (api.cuDeviceGetUuid && !api.cuDeviceGetUuid(&uuid, ordinal))
		gpu_uuid_format(uuid.bytes, text);
	else
		snprintf(text, GPU_UUID_TEXT_BYTES, "ordinal-%d", ordinal);
}

static bool may_take_context_route(void)
{
	return settings->counter_access == ACU__SETTINGS__COUNTER_ACCESS__ACCESS_AUTO ||
	       settings->counter_access == ACU__SETTINGS__COUNTER_ACCESS__ACCESS_CONTEXT;
}

static void introduce(struct device *device, CUcontext context)
{
	struct device_report report;
	char name[NAME_BYTES] = "";
	char uuid[GPU_UUID_TEXT_BYTES];
	const char *chip = "";

	api.cuDeviceGetName(name, sizeof(name), device->ordinal);
	format_uuid(device->ordinal, uuid);
	device_report_init(&report, "cuda", device->ordinal);
	add_attributes(&report, device->ordinal);
	report.message.name = name;
	report.message.uuid = uuid;
	report.message.can_count_device_wide = !api_why_no_replay();
	if (!api.has_instruction_counts)
		report.message.why_no_counts = "this CUPTI cannot count instructions";
	if (!api.has_warp_sampling)
		report.message.why_no_warp_samples = "this CUPTI cannot sample warps";
	if (context_is_exiting) {
		report.message.counter_refusal = WHY_EXITING;
	} else if (may_take_context_route() || api_why_no_replay()) {
		struct thread_name own = threads_claim_new();

		report.message.counter_refusal =
			(char *)context_route_probe(context, device->ordinal, &chip);
		threads_stop_claiming(own);
		exit_handler_renew();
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

/* `context` is needed only to try the counters. */
static const struct device *find(CUdevice ordinal, CUcontext context)
{
	if (ordinal < 0 || ordinal >= DEVICES_MAX)
		return NULL;

	struct device *device = &devices[ordinal];
	if (!device->plan) {
		device->ordinal = ordinal;
		introduce(device, context);
	}
	return device->plan ? device : NULL;
}

const struct device *device_of_current(CUcontext context)
{
	CUdevice ordinal;

	return api.cuCtxGetDevice(&ordinal) ? NULL : find(ordinal, context);
}

bool device_of_current_is_known(void)
{
	CUdevice ordinal;

	return !api.cuCtxGetDevice(&ordinal) && ordinal >= 0 && ordinal < DEVICES_MAX &&
	       devices[ordinal].plan;
}

const Acu__DevicePlan *device_for_trace(uintptr_t ordinal)
{
	const struct device *device = find((CUdevice)ordinal, NULL);

	return device ? device->plan : NULL;
}
