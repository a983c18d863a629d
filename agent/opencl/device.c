#include "agent/opencl/device.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/base/lock.h"
#include "agent/base/number_map.h"
#include "agent/link/link.h"
#include "agent/session/device_report.h"
#include "proto/support/macros.h"

#define PLATFORMS_MAX 32
#define DEVICES_PER_PLATFORM_MAX 256
#define NAME_BYTES 256

static const struct {
	const char *name;
	cl_device_info query;
	/* To the unit that the attribute has under every back end. */
	unsigned factor;
} reported_attributes[] = {
	{ "clock_rate", CL_DEVICE_MAX_CLOCK_FREQUENCY, 1000 },
	{ "cu_count", CL_DEVICE_MAX_COMPUTE_UNITS, 1 },
	{ "llc_cache_size", CL_DEVICE_GLOBAL_MEM_CACHE_SIZE, 1 },
	{ "max_shared_memory_per_block", CL_DEVICE_LOCAL_MEM_SIZE, 1 },
	{ "max_threads_per_block", CL_DEVICE_MAX_WORK_GROUP_SIZE, 1 },
	{ "total_memory", CL_DEVICE_GLOBAL_MEM_SIZE, 1 },
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
	/* Of Acu__DevicePlan, by device. */
	struct number_map plans;
} session;

/* For queries of any width up to 64 bits. Zero if the driver does not tell. */
static uint64_t number_of(cl_device_id device, cl_device_info query)
{
	union {
		cl_uint narrow;
		cl_ulong wide;
	} value = { .wide = 0 };
	size_t size = 0;

	if (next.clGetDeviceInfo(device, query, sizeof(value), &value, &size))
		return 0;
	return size == sizeof(value.narrow) ? value.narrow : value.wide;
}

static int compare_platforms(const void *left, const void *right)
{
	char a[NAME_BYTES] = "", b[NAME_BYTES] = "";

	next.clGetPlatformInfo(*(const cl_platform_id *)left, CL_PLATFORM_NAME, sizeof(a), a, NULL);
	next.clGetPlatformInfo(*(const cl_platform_id *)right, CL_PLATFORM_NAME, sizeof(b), b,
			       NULL);
	return strcmp(a, b);
}

/* Platforms are taken by name, as the loader's own order varies with its version and settings. */
static unsigned ordinal_of(cl_device_id device)
{
	cl_platform_id platforms[PLATFORMS_MAX];
	cl_device_id devices[DEVICES_PER_PLATFORM_MAX];
	cl_uint platform_count = 0;
	unsigned ordinal = 0;

	next.clGetPlatformIDs(COUNT_OF(platforms), platforms, &platform_count);
	if (platform_count > COUNT_OF(platforms))
		platform_count = COUNT_OF(platforms);
	qsort(platforms, platform_count, sizeof(*platforms), compare_platforms);
	for (cl_uint i = 0; i < platform_count; i++) {
		cl_uint count = 0;

		next.clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, COUNT_OF(devices), devices,
				    &count);
		for (cl_uint j = 0; j < count && j < COUNT_OF(devices); j++, ordinal++)
			if (devices[j] == device)
				return ordinal;
	}
	return ordinal;
}

static Acu__DevicePlan *introduce(cl_device_id device)
{
	struct device_report report;
	char name[NAME_BYTES] = "";
	char identity[2 * NAME_BYTES];
	unsigned ordinal = ordinal_of(device);

	next.clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof(name), name, NULL);
	snprintf(identity, sizeof(identity), "opencl-%u-%s", ordinal, name);
	device_report_init(&report, "opencl", ordinal);
	report.message.name = name;
	report.message.uuid = identity;
	if (!(number_of(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU))
		report.message.counter_refusal = "OpenCL has no way to read them";
	for (size_t i = 0; i < COUNT_OF(reported_attributes); i++) {
		uint64_t value = number_of(device, reported_attributes[i].query);

		if (value)
			device_report_add(&report, reported_attributes[i].name,
					  (double)value * reported_attributes[i].factor);
	}
	return device_report_send(&report);
}

cl_device_id opencl_root_device(cl_device_id device)
{
	for (uint64_t parent; (parent = number_of(device, CL_DEVICE_PARENT_DEVICE));)
		device = (cl_device_id)(uintptr_t)parent;
	return device;
}

const Acu__DevicePlan *opencl_device_plan(cl_device_id device)
{
	device = opencl_root_device(device);
	lock_take(&lock, LOCK_OPENCL_DEVICES);
	Acu__DevicePlan *plan = number_map_find(&session.plans, (uintptr_t)device);
	if (!plan && (plan = introduce(device)) &&
	    !number_map_put(&session.plans, (uintptr_t)device, plan)) {
		message_free(plan);
		plan = NULL;
	}
	lock_release(&lock, LOCK_OPENCL_DEVICES);
	return plan;
}

void opencl_device_reset(void)
{
	lock_take(&lock, LOCK_OPENCL_DEVICES);
	number_map_clear(&session.plans, message_free);
	lock_release(&lock, LOCK_OPENCL_DEVICES);
}
