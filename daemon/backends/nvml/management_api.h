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

typedef int management_list_fn(void *device, unsigned *count, struct management_process *list);

/* Each returns an enum management_result. */
struct management {
	int (*Init_v2)(void);
	int (*Shutdown)(void);
	int (*SystemGetDriverVersion)(char *version, unsigned size);
	int (*DeviceGetCount_v2)(unsigned *count);
	int (*DeviceGetHandleByIndex_v2)(unsigned index, void **device);
	int (*DeviceGetUUID)(void *device, char *uuid, unsigned size);
	int (*DeviceGetMinorNumber)(void *device, unsigned *minor);
	int (*DeviceGetMigMode)(void *device, unsigned *current, unsigned *pending);
	int (*DeviceGetMemoryInfo_v2)(void *device, struct management_memory *memory);
	int (*DeviceGetClockInfo)(void *device, unsigned type, unsigned *mhz);
	int (*DeviceSetGpuLockedClocks)(void *device, unsigned least, unsigned greatest);
	int (*DeviceResetGpuLockedClocks)(void *device);
	management_list_fn *DeviceGetComputeRunningProcesses_v3;
	management_list_fn *DeviceGetGraphicsRunningProcesses_v3;
	management_list_fn *DeviceGetMPSComputeRunningProcesses_v3;
	int (*get_link_state)(void *device, unsigned link, int *is_active);
	int (*DeviceGetFieldValues)(void *device, int count, struct management_field *fields);
	int (*DeviceGetPowerUsage)(void *device, unsigned *milliwatts);
	int (*DeviceGetTemperature)(void *device, unsigned sensor, unsigned *celsius);
	int (*DeviceGetCurrentClocksEventReasons)(void *device, unsigned long long *reasons);
	int (*DeviceGetCurrentClocksThrottleReasons)(void *device, unsigned long long *reasons);
	int (*DeviceGetUtilizationRates)(void *device, struct management_utilisation *busy);
	int (*DeviceGetPcieThroughput)(void *device, unsigned direction, unsigned *kib_per_second);
	int (*GpmQueryDeviceSupport)(void *device, struct management_monitor_support *support);
	int (*GpmSampleAlloc)(void **sample);
	int (*GpmSampleFree)(void *sample);
	int (*GpmSampleGet)(void *device, void *sample);
	int (*GpmMetricsGet)(struct management_metrics *metrics);
};

/* NULL for success, or else a clause that lasts. */
const char *management_why(int result);

/* Those that are up, or -1 if unknown. */
int management_count_links(const struct management *api, void *device);

/* Keeps the library initialised until it is destroyed. NULL if that fails. */
struct managed_device *managed_gpu_create(const struct management *api, void *handle);
