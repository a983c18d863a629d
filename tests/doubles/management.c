/*
 * NVML or HGML for a machine with two devices, of which the driver double shows the second. Its
 * setters only add a line to the file "clocks" in the device's folder; see presence.h.
 *
 * DOUBLE_LINKS       the number of links that are up
 * DOUBLE_MANAGEMENT  no_right: the setters refuse. mig: the device is split. no_list: listing
 *                    processes fails. host_pids: an old driver, whose pids mean nothing here.
 *                    graphics, mps: the list that processes are on, instead of compute.
 *                    older: no performance monitor, and no power of the moment.
 *                    stuck: the thermometer never answers. flaky: it fails every other time.
 *                    hot: the device is throttled. held: so is it, but only by a clock setting.
 *                    instance: the driver double shows a MIG instance of the device.
 *                    cached: Linux has files in its memory. numa: that is node 0 of this machine.
 *                    dip: the core clock falls for the 5th to 8th look at it.
 *                    lost: every gauge of the device fails.
 */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/backends/nvml/management_api.h"
#include "proto/support/clock.h"
#include "tests/doubles/driver.h"
#include "tests/doubles/presence.h"

#define CONTEXT_BYTES (500UL << 20)
#define INSTANCE ((void *)2)
#define PROCESSES_MAX 512
/* Beyond every pid that Linux gives out. */
#define HOST_PID_OFFSET (1U << 22)

#ifdef PPU
#define PREFIX hgml
#define LINK_STATE DeviceGetIcnLinkState
#define LINK_PEER DeviceGetIcnLinkRemotePciInfo_v2
#else
#define PREFIX nvml
#define LINK_STATE DeviceGetNvLinkState
#define LINK_PEER DeviceGetNvLinkRemotePciInfo_v2
#endif
#define JOIN(prefix, name) prefix##name
#define NAMED(prefix, name) JOIN(prefix, name)
#define DEFINE(name, ...)                     \
	int NAMED(PREFIX, name)(__VA_ARGS__); \
	int NAMED(PREFIX, name)(__VA_ARGS__)

static bool is_set(const char *setting)
{
	const char *settings = getenv("DOUBLE_MANAGEMENT");

	return settings && strstr(settings, setting);
}

static int answer_for(const void *device)
{
	return device && is_set("lost") ? MANAGEMENT_DEVICE_LOST : MANAGEMENT_SUCCESS;
}

DEFINE(Init_v2, void)
{
	return 0;
}

DEFINE(Shutdown, void)
{
	return 0;
}

DEFINE(DeviceGetCount_v2, unsigned *count)
{
	*count = 2;
	return 0;
}

DEFINE(DeviceGetHandleByIndex_v2, unsigned index, void **device)
{
	*device = (void *)(uintptr_t)index;
	return 0;
}

DEFINE(DeviceGetUUID, void *device, char *uuid, unsigned size)
{
	if (device == INSTANCE)
		snprintf(uuid, size, "MIG%s", strchr(DOUBLE_UUID_TEXT, '-'));
	else if (device && is_set("instance"))
		snprintf(uuid, size, "GPU-split");
	else
		snprintf(uuid, size, "%s", device ? DOUBLE_UUID_TEXT : "GPU-hidden");
	return 0;
}

DEFINE(DeviceGetMaxMigDeviceCount, void *device, unsigned *count)
{
	*count = device && is_set("instance") ? 7 : 0;
	return 0;
}

DEFINE(DeviceGetMigDeviceHandleByIndex, void *device, unsigned index, void **instance)
{
	const int not_found = 6;

	*instance = INSTANCE;
	return device && index == 3 ? 0 : not_found;
}

DEFINE(DeviceGetNumaNodeId, void *device, unsigned *node)
{
	*node = 0;
	return device && is_set("numa") ? 0 : MANAGEMENT_NOT_SUPPORTED;
}

DEFINE(LINK_STATE, void *device, unsigned link, int *is_active)
{
	const int invalid_argument = 2;
	const char *links = getenv("DOUBLE_LINKS");

	*is_active = device && links && link < strtoul(links, NULL, 10);
	return link < 8 ? 0 : invalid_argument;
}

/* Two links lead to each peer. */
DEFINE(LINK_PEER, void *device, unsigned link, char *pci_info)
{
	snprintf(pci_info, sizeof("0000:00:00.0"), "0000:%02x:00.0", link / 2 % 256);
	return answer_for(device);
}

DEFINE(DeviceGetMaxPcieLinkGeneration, void *device, unsigned *generation)
{
	*generation = 5;
	return answer_for(device);
}

DEFINE(DeviceGetMaxPcieLinkWidth, void *device, unsigned *lanes)
{
	*lanes = 16;
	return answer_for(device);
}

DEFINE(SystemGetDriverVersion, char *version, unsigned size)
{
	snprintf(version, size, "%s", is_set("host_pids") ? "535.1" : "580.1");
	return 0;
}

/* The node exists only where a test makes it. No real machine has so many devices. */
DEFINE(DeviceGetMinorNumber, void *device, unsigned *minor)
{
	*minor = device ? 201 : 200;
	return 0;
}

DEFINE(DeviceGetMigMode, void *device, unsigned *current, unsigned *pending)
{
	*current = *pending = device && (is_set("mig") || is_set("instance"));
	return 0;
}

static int list(void *device, bool is_their_list, unsigned *count, struct management_process *found)
{
	pid_t pids[PROCESSES_MAX];
	size_t present = device && is_their_list ? presence_list(pids, PROCESSES_MAX) : 0;
	unsigned room = *count, offset = is_set("host_pids") ? HOST_PID_OFFSET : 0;

	*count = 0;
	for (size_t i = 0; i < present; i++)
		if ((pids[i] || offset) && (*count)++ < room)
			found[*count - 1] =
				(struct management_process){ .pid = offset ? offset + i
									   : (unsigned)pids[i],
							     .bytes = CONTEXT_BYTES };
	if (is_set("no_list"))
		return MANAGEMENT_NO_PERMISSION;
	return *count > room ? MANAGEMENT_INSUFFICIENT_SIZE : 0;
}

DEFINE(DeviceGetComputeRunningProcesses_v3, void *device, unsigned *count,
       struct management_process *found)
{
	return list(device, !is_set("graphics") && !is_set("mps"), count, found);
}

#ifndef PPU
DEFINE(DeviceGetGraphicsRunningProcesses_v3, void *device, unsigned *count,
       struct management_process *found)
{
	return list(device, is_set("graphics"), count, found);
}

DEFINE(DeviceGetMPSComputeRunningProcesses_v3, void *device, unsigned *count,
       struct management_process *found)
{
	return is_set("mps") ? list(device, true, count, found) : MANAGEMENT_NOT_SUPPORTED;
}

DEFINE(DeviceGetMemoryInfo_v2, void *device, struct management_memory *memory)
{
	const uint64_t bookkeeping_bytes = is_set("cached") ? 100UL << 20 : 9UL << 20;
	pid_t pids[PROCESSES_MAX];

	memory->total = 80UL << 30;
	memory->used = bookkeeping_bytes +
		       (device ? presence_list(pids, PROCESSES_MAX) : 0) * CONTEXT_BYTES;
	return memory->version != 0x2000028 ? 1 : answer_for(device);
}
#endif

DEFINE(DeviceGetClockInfo, void *device, unsigned type, unsigned *mhz)
{
	static atomic_uint looks;
	bool is_in_dip = type != 2 && is_set("dip") && looks++ / 4 == 1;

	*mhz = type == 2 ? 2619 : is_set("held") || is_in_dip ? 900 : 1095;
	return answer_for(device);
}

/* The links send 1 GiB a second, and receive twice that. */
DEFINE(DeviceGetFieldValues, void *device, int count, struct management_field *fields)
{
	uint64_t kib = (uint64_t)((double)clock_now_ns() / NS_PER_SECOND * (1 << 20));

	for (struct management_field *field = fields; field < fields + count; field++) {
		field->result = MANAGEMENT_SUCCESS;
		if ((field->id == 138 || field->id == 139) && field->scope == UINT32_MAX) {
			field->type = 3;
			field->value.wide = kib * (field->id - 137);
		} else if (field->id == 90) {
			field->type = 1;
			field->value.narrow = 25000;
		} else if (field->id == 186 && !is_set("older")) {
			field->type = 1;
			field->value.wide = UINT64_MAX;
			field->value.narrow = device ? 312500 : 1000;
		} else {
			field->result = MANAGEMENT_NOT_SUPPORTED;
		}
	}
	return answer_for(device);
}

DEFINE(DeviceGetPowerUsage, void *device, unsigned *milliwatts)
{
	*milliwatts = device ? 250000 : 1000;
	return answer_for(device);
}

/* A degree more at each reading. */
DEFINE(DeviceGetTemperature, void *device, unsigned sensor, unsigned *celsius)
{
	static unsigned readings;

	if (is_set("stuck"))
		clock_sleep_ns(3600 * NS_PER_SECOND);
	*celsius = 40 + readings++;
	if (is_set("flaky") && readings % 2 == 0)
		return MANAGEMENT_DEVICE_LOST;
	return device && !sensor ? answer_for(device) : MANAGEMENT_NOT_SUPPORTED;
}

/* A hot device is idle at first, and then capped too. */
DEFINE(DeviceGetCurrentClocksThrottleReasons, void *device, unsigned long long *reasons)
{
	static unsigned readings;

	*reasons = device && is_set("hot") && readings++ ? 0x4 | 0x20 : 0x1;
	if (is_set("held"))
		*reasons = 0x2;
	return answer_for(device);
}

DEFINE(DeviceGetUtilizationRates, void *device, struct management_utilisation *busy)
{
	*busy = (struct management_utilisation){ device ? 90 : 1, 0 };
	return answer_for(device);
}

DEFINE(DeviceGetPcieThroughput, void *device, unsigned direction, unsigned *kib_per_second)
{
	clock_sleep_ns(20 * NS_PER_MS);
	*kib_per_second = device ? 1000 * (direction + 1) : 1;
	return answer_for(device);
}

DEFINE(GpmQueryDeviceSupport, void *device, struct management_monitor_support *support)
{
	support->is_supported = device && !is_set("older");
	return support->version != 1;
}

DEFINE(GpmSampleAlloc, void **sample)
{
	*sample = calloc(1, sizeof(int64_t));
	return !*sample;
}

DEFINE(GpmSampleFree, void *sample)
{
	free(sample);
	return 0;
}

DEFINE(GpmSampleGet, void *device, void *sample)
{
	*(int64_t *)sample = clock_now_ns();
	return device ? answer_for(device) : 1;
}

/* Each metric's value is three times its id. The samples must be 100 ms apart. */
DEFINE(GpmMetricsGet, struct management_metrics *metrics)
{
	int64_t earlier = *(int64_t *)metrics->earlier, later = *(int64_t *)metrics->later;

	for (unsigned i = 0; i < metrics->count; i++)
		metrics->metrics[i].value = 3 * metrics->metrics[i].id;
	return metrics->version != 1 || !earlier || later - earlier < 100 * NS_PER_MS;
}

static int log_setter(const char *action, void *device)
{
	int folder = presence_open_folder();
	int log = openat(folder, "clocks", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);

	dprintf(log, "%s %d%s\n", action, device != NULL, is_set("no_right") ? " refused" : "");
	close(log);
	close(folder);
	return is_set("no_right") ? MANAGEMENT_NO_PERMISSION : 0;
}

DEFINE(DeviceSetGpuLockedClocks, void *device, unsigned least, unsigned greatest)
{
	const unsigned base = 0xffffff01;

	return log_setter(least == base && greatest == base ? "lock" : "mislock", device);
}

DEFINE(DeviceResetGpuLockedClocks, void *device)
{
	return log_setter("reset", device);
}
