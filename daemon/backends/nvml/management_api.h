/* The part of NVML that acud uses. Declared here because toolkits often lack nvml.h. */
#pragma once

#include "daemon/backends/managed_device.h"

enum management_result {
	MANAGEMENT_SUCCESS = 0,
	MANAGEMENT_NOT_SUPPORTED = 3,
	MANAGEMENT_NO_PERMISSION = 4,
	MANAGEMENT_INSUFFICIENT_SIZE = 7,
	MANAGEMENT_NO_FUNCTION = 13,
	MANAGEMENT_DEVICE_LOST = 15,
};

#define MANAGEMENT_CLOCK_CORE 1
#define MANAGEMENT_CLOCK_MEMORY 2
#define MANAGEMENT_PCIE_SENT 0
#define MANAGEMENT_PCIE_RECEIVED 1

#define MANAGEMENT_FIELD_LINK_MEGABYTES_PER_SECOND 90
#define MANAGEMENT_FIELD_LINK_SENT_KIB 138
#define MANAGEMENT_FIELD_LINK_RECEIVED_KIB 139
#define MANAGEMENT_FIELD_MILLIWATTS 186
#define MANAGEMENT_ALL_LINKS UINT32_MAX
#define MANAGEMENT_TYPE_UNSIGNED 1
#define MANAGEMENT_TYPE_UNSIGNED_LONG 2
#define MANAGEMENT_TYPE_UNSIGNED_LONG_LONG 3

#define MANAGEMENT_MONITOR_VERSION 1
#define MANAGEMENT_METRIC_MEMORY_PERCENT 10
#define MANAGEMENT_METRIC_PCIE_SENT_MIB 20
#define MANAGEMENT_METRIC_PCIE_RECEIVED_MIB 21
/* The header's own maximum grows from release to release under one version number. */
#define MANAGEMENT_METRICS_ROOM 1024

struct management_process {
	unsigned pid;
	/* UINT64_MAX if unknown. */
	uint64_t bytes;
	unsigned instances[2];
};

struct management_memory {
	unsigned version;
	uint64_t total, reserved, free, used;
};

struct management_utilisation {
	unsigned core, memory;
};

struct management_field {
	unsigned id, scope;
	int64_t time_us, latency_us;
	int type, result;
	union {
		unsigned narrow;
		uint64_t wide;
	} value;
};

struct management_monitor_support {
	unsigned version, is_supported;
};

struct management_metric {
	unsigned id;
	int result;
	double value;
	char *names[3];
};

struct management_metrics {
	unsigned version, count;
	void *earlier, *later;
	struct management_metric metrics[MANAGEMENT_METRICS_ROOM];
};

#define MANAGEMENT_LISTING void *device, unsigned *count, struct management_process *list
typedef int management_list_fn(MANAGEMENT_LISTING);

/* X(name, need, parameters), without the library's prefix. Each returns a management_result. */
#define MANAGEMENT_FUNCTIONS(X)                                                               \
	X(Init_v2, REQUIRED, void)                                                            \
	X(Shutdown, REQUIRED, void)                                                           \
	X(DeviceGetCount_v2, REQUIRED, unsigned *count)                                       \
	X(DeviceGetHandleByIndex_v2, REQUIRED, unsigned index, void **device)                 \
	X(DeviceGetUUID, REQUIRED, void *, char *uuid, unsigned size)                         \
	X(DeviceGetMinorNumber, OPTIONAL, void *, unsigned *minor)                            \
	X(SystemGetDriverVersion, OPTIONAL, char *version, unsigned size)                     \
	X(DeviceGetMigMode, OPTIONAL, void *, unsigned *current, unsigned *pending)           \
	X(DeviceGetMaxMigDeviceCount, OPTIONAL, void *, unsigned *count)                      \
	X(DeviceGetMigDeviceHandleByIndex, OPTIONAL, void *, unsigned index, void **instance) \
	X(DeviceGetNumaNodeId, OPTIONAL, void *, unsigned *node)                              \
	X(DeviceGetMemoryInfo_v2, OPTIONAL, void *, struct management_memory *)               \
	X(DeviceGetClockInfo, OPTIONAL, void *, unsigned type, unsigned *mhz)                 \
	X(DeviceSetGpuLockedClocks, OPTIONAL, void *, unsigned least, unsigned greatest)      \
	X(DeviceResetGpuLockedClocks, OPTIONAL, void *)                                       \
	X(DeviceGetComputeRunningProcesses_v3, OPTIONAL, MANAGEMENT_LISTING)                  \
	X(DeviceGetGraphicsRunningProcesses_v3, OPTIONAL, MANAGEMENT_LISTING)                 \
	X(DeviceGetMPSComputeRunningProcesses_v3, OPTIONAL, MANAGEMENT_LISTING)               \
	X(DeviceGetMaxPcieLinkGeneration, OPTIONAL, void *, unsigned *generation)             \
	X(DeviceGetMaxPcieLinkWidth, OPTIONAL, void *, unsigned *lanes)                       \
	X(DeviceGetFieldValues, OPTIONAL, void *, int count, struct management_field *)

/* HGML has a performance monitor too, but it takes the counters from whoever profiles. */
#define MANAGEMENT_GAUGE_FUNCTIONS(X)                                                        \
	X(DeviceGetPowerUsage, OPTIONAL, void *, unsigned *milliwatts)                       \
	X(DeviceGetTemperature, OPTIONAL, void *, unsigned sensor, unsigned *celsius)        \
	X(DeviceGetCurrentClocksEventReasons, OPTIONAL, void *, unsigned long long *)        \
	X(DeviceGetCurrentClocksThrottleReasons, OPTIONAL, void *, unsigned long long *)     \
	X(DeviceGetUtilizationRates, OPTIONAL, void *, struct management_utilisation *)      \
	X(DeviceGetPcieThroughput, OPTIONAL, void *, unsigned direction, unsigned *kib_rate) \
	X(GpmQueryDeviceSupport, OPTIONAL, void *, struct management_monitor_support *)      \
	X(GpmSampleAlloc, OPTIONAL, void **sample)                                           \
	X(GpmSampleFree, OPTIONAL, void *sample)                                             \
	X(GpmSampleGet, OPTIONAL, void *, void *sample)                                      \
	X(GpmMetricsGet, OPTIONAL, struct management_metrics *)

#define MANAGEMENT_MEMBER(function, need, ...) int (*(function))(__VA_ARGS__);

struct management {
	MANAGEMENT_FUNCTIONS(MANAGEMENT_MEMBER)
	MANAGEMENT_GAUGE_FUNCTIONS(MANAGEMENT_MEMBER)
	int (*get_link_state)(void *device, unsigned link, int *is_active);
};

/* NULL for success, or else a clause that lasts. */
const char *management_why(int result);

/* Those that are up, or -1 if unknown. */
int management_count_links(const struct management *api, void *device);

/* Keeps the library initialised until it is destroyed. NULL if that fails. */
struct managed_device *managed_gpu_create(const struct management *api, void *handle);
