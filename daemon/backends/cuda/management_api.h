/* The part of NVML that acud uses. Declared here because toolkits often lack nvml.h. */
#pragma once

#include "daemon/backends/managed_device.h"

enum management_result {
	MANAGEMENT_SUCCESS = 0,
	MANAGEMENT_NOT_SUPPORTED = 3,
	MANAGEMENT_NO_PERMISSION = 4,
	MANAGEMENT_INSUFFICIENT_SIZE = 7,
	MANAGEMENT_DEVICE_LOST = 15,
};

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
};

/* Keeps the library initialised until it is destroyed. NULL if that fails. */
struct managed_device *managed_gpu_create(const struct management *api, void *handle);
