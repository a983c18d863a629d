/* The launch__ metrics: a launch's shape, its resources and its theoretical occupancy. */
#pragma once

#include "daemon/backends/backend.h"

enum launch_metric {
	LAUNCH_GRID_SIZE,
	LAUNCH_GRID_X,
	LAUNCH_GRID_Y,
	LAUNCH_GRID_Z,
	LAUNCH_BLOCK_SIZE,
	LAUNCH_BLOCK_X,
	LAUNCH_BLOCK_Y,
	LAUNCH_BLOCK_Z,
	LAUNCH_THREADS,
	LAUNCH_REGISTERS,
	LAUNCH_STACK,
	LAUNCH_SHARED,
	LAUNCH_SHARED_STATIC,
	LAUNCH_SHARED_DYNAMIC,
	/* From here on, the device's limits are needed. */
	LAUNCH_WAVES,
	LAUNCH_LIMIT_BLOCKS,
	LAUNCH_LIMIT_REGISTERS,
	LAUNCH_LIMIT_SHARED,
	LAUNCH_LIMIT_WARPS,
	LAUNCH_RESIDENT_BLOCKS,
	LAUNCH_RESIDENT_WARPS,
	LAUNCH_OCCUPANCY,
	LAUNCH_REGISTERS_ALLOCATED,
	LAUNCH_SHARED_ALLOCATED,
	LAUNCH_SHARED_CONFIG,
	LAUNCH_METRIC_COUNT,
};

/* Those before it are in every report. */
#define LAUNCH_FIRST_ON_REQUEST LAUNCH_REGISTERS_ALLOCATED

struct launch_metric_description {
	const char *name;
	const char *unit;
	const char *description;
};

extern const struct launch_metric_description launch_metrics[LAUNCH_METRIC_COUNT];

/* What one compute unit holds. NaN stands for a limit that the device does not report. */
struct unit_limits {
	double unit_count;
	double warp_size;
	double warps;
	double blocks;
	double registers;
	double shared_bytes;
	double reserved_shared_bytes;
	struct allocation_units allocation;
};

struct unit_limits unit_limits_of(const struct backend *backend, const Acu__DeviceReport *device);

bool launch_metric_is_available(enum launch_metric metric, const struct unit_limits *limits);

/* NaN stands for a value whose inputs the runtime did not give. */
void launch_metrics_compute(const Acu__Launch *launch, const struct unit_limits *limits,
			    double values[LAUNCH_METRIC_COUNT]);
