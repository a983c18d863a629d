#include "daemon/user/metrics/launch_metrics.h"

#include <math.h>

const struct launch_metric_description launch_metrics[LAUNCH_METRIC_COUNT] = {
	[LAUNCH_GRID_SIZE] = { "launch__grid_size", "", "Blocks in the grid" },
	[LAUNCH_GRID_X] = { "launch__grid_dim_x", "", "Blocks along x" },
	[LAUNCH_GRID_Y] = { "launch__grid_dim_y", "", "Blocks along y" },
	[LAUNCH_GRID_Z] = { "launch__grid_dim_z", "", "Blocks along z" },
	[LAUNCH_BLOCK_SIZE] = { "launch__block_size", "", "Threads in a block" },
	[LAUNCH_BLOCK_X] = { "launch__block_dim_x", "", "Threads of a block along x" },
	[LAUNCH_BLOCK_Y] = { "launch__block_dim_y", "", "Threads of a block along y" },
	[LAUNCH_BLOCK_Z] = { "launch__block_dim_z", "", "Threads of a block along z" },
	[LAUNCH_THREADS] = { "launch__thread_count", "thread", "Threads in the grid" },
	[LAUNCH_REGISTERS] = { "launch__registers_per_thread", "register/thread",
			       "Registers that each thread uses" },
	[LAUNCH_STACK] = { "launch__stack_size_per_thread", "byte/thread",
			   "Local (private) memory of each thread" },
	[LAUNCH_SHARED] = { "launch__shared_mem_per_block", "byte/block",
			    "Static and dynamic shared memory of a block" },
	[LAUNCH_SHARED_STATIC] = { "launch__shared_mem_per_block_static", "byte/block",
				   "Shared memory declared in the code" },
	[LAUNCH_SHARED_DYNAMIC] = { "launch__shared_mem_per_block_dynamic", "byte/block",
				    "Shared memory sized at the launch" },
	[LAUNCH_WAVES] = { "launch__waves_per_cu", "",
			   "The grid divided by the blocks that all CUs hold at once" },
	[LAUNCH_LIMIT_BLOCKS] = { "launch__occupancy_limit_blocks", "block",
				  "The most blocks that a CU can manage" },
	[LAUNCH_LIMIT_REGISTERS] = { "launch__occupancy_limit_registers", "block",
				     "Blocks that a CU's registers can hold" },
	[LAUNCH_LIMIT_SHARED] = { "launch__occupancy_limit_shared_mem", "block",
				  "Blocks that a CU's shared memory can hold" },
	[LAUNCH_LIMIT_WARPS] = { "launch__occupancy_limit_warps", "block",
				 "Blocks that a CU's warp slots can hold" },
	[LAUNCH_RESIDENT_BLOCKS] = { "launch__occupancy_blocks_per_cu", "block",
				     "Blocks that a CU can hold at once" },
	[LAUNCH_RESIDENT_WARPS] = { "launch__occupancy_warps_per_cu", "warp",
				    "Warps that a CU can hold at once" },
	[LAUNCH_OCCUPANCY] = { "launch__occupancy_pct", "%",
			       "Share of a CU's warp slots that this launch can fill" },
	[LAUNCH_REGISTERS_ALLOCATED] = { "launch__registers_per_thread_allocated",
					 "register/thread",
					 "Registers of each thread, rounded up as they are handed "
					 "out" },
	[LAUNCH_SHARED_ALLOCATED] = { "launch__shared_mem_per_block_allocated", "byte/block",
				      "Shared memory of a block with the driver's, rounded up" },
	[LAUNCH_SHARED_CONFIG] = { "launch__shared_mem_config_size", "byte",
				   "Shared memory that the driver set aside in each CU" },
};

struct unit_limits unit_limits_of(const struct backend *backend, const Acu__DeviceReport *device)
{
	struct unit_limits limits = {
		.unit_count = device_attribute(device, "cu_count"),
		.warp_size = device_attribute(device, "warp_size"),
		.warps = device_attribute(device, "max_warps_per_cu"),
		.blocks = device_attribute(device, "max_blocks_per_cu"),
		.registers = device_attribute(device, "max_registers_per_cu"),
		.shared_bytes = device_attribute(device, "max_shared_memory_per_cu"),
		/* Devices that set nothing aside have no such attribute. */
		.reserved_shared_bytes =
			fmax(device_attribute(device, "reserved_shared_memory_per_block"), 0),
	};

	if (backend->allocation_units)
		limits.allocation = backend->allocation_units(device);
	return limits;
}

bool launch_metric_is_available(enum launch_metric metric, const struct unit_limits *limits)
{
	return metric < LAUNCH_WAVES ||
	       (limits->allocation.registers_per_warp &&
		!isnan(limits->unit_count + limits->warp_size + limits->warps + limits->blocks +
		       limits->registers + limits->shared_bytes));
}

static double known(int64_t value)
{
	return value < 0 ? NAN : (double)value;
}

static double round_up(double value, double unit)
{
	return ceil(value / unit) * unit;
}

/* Unlike fmin(), keeps NaN. */
static double lesser(double a, double b)
{
	return isnan(a) || a < b ? a : b;
}

/* Fills the product and the three extents that follow it. */
static void compute_shape(const uint64_t *extents, size_t count, double *values)
{
	for (size_t i = 0; i < 3; i++)
		values[1 + i] = count == 3 ? (double)extents[i] : NAN;
	values[0] = values[1] * values[2] * values[3];
}

static void compute_occupancy(const struct unit_limits *limits, double driver_blocks,
			      double *values)
{
	const struct allocation_units *units = &limits->allocation;
	double warps = ceil(values[LAUNCH_BLOCK_SIZE] / limits->warp_size);
	double warp_registers =
		round_up(values[LAUNCH_REGISTERS] * limits->warp_size, units->registers_per_warp);
	double warps_by_registers =
		floor(limits->registers / units->register_partitions / warp_registers) *
		units->register_partitions;
	double block_bytes = round_up(values[LAUNCH_SHARED] + limits->reserved_shared_bytes,
				      units->shared_bytes);

	values[LAUNCH_REGISTERS_ALLOCATED] = warp_registers / limits->warp_size;
	values[LAUNCH_SHARED_ALLOCATED] = block_bytes;

	/* A resource that the launch does not use limits it no more than the CU itself does. */
	values[LAUNCH_LIMIT_BLOCKS] = limits->blocks;
	values[LAUNCH_LIMIT_WARPS] = floor(limits->warps / warps);
	values[LAUNCH_LIMIT_REGISTERS] =
		warp_registers == 0 ? limits->blocks : floor(warps_by_registers / warps);
	values[LAUNCH_LIMIT_SHARED] =
		block_bytes == 0 ? limits->blocks : floor(limits->shared_bytes / block_bytes);

	/* The driver also knows of barriers and of a shared memory carve-out. */
	double blocks = driver_blocks;
	if (!(blocks > 0))
		blocks =
			lesser(lesser(limits->blocks, values[LAUNCH_LIMIT_WARPS]),
			       lesser(values[LAUNCH_LIMIT_REGISTERS], values[LAUNCH_LIMIT_SHARED]));
	values[LAUNCH_RESIDENT_BLOCKS] = blocks;
	values[LAUNCH_RESIDENT_WARPS] = blocks * warps;
	values[LAUNCH_OCCUPANCY] = 100 * blocks * warps / limits->warps;
	values[LAUNCH_WAVES] = values[LAUNCH_GRID_SIZE] / (blocks * limits->unit_count);
}

void launch_metrics_compute(const Acu__Launch *launch, const struct unit_limits *limits,
			    double values[LAUNCH_METRIC_COUNT])
{
	const Acu__Resources *resources = launch->resources;

	for (size_t i = 0; i < LAUNCH_METRIC_COUNT; i++)
		values[i] = NAN;
	if (launch->unit != ACU__UNIT__KERNEL)
		return;
	compute_shape(launch->grid, launch->n_grid, values + LAUNCH_GRID_SIZE);
	compute_shape(launch->block, launch->n_block, values + LAUNCH_BLOCK_SIZE);
	values[LAUNCH_THREADS] = launch->thread_count
					 ? (double)launch->thread_count
					 : values[LAUNCH_GRID_SIZE] * values[LAUNCH_BLOCK_SIZE];
	if (!resources)
		return;

	values[LAUNCH_REGISTERS] = known(resources->registers_per_thread);
	if (resources->shared_config_bytes)
		values[LAUNCH_SHARED_CONFIG] = resources->shared_config_bytes;
	values[LAUNCH_STACK] = known(resources->stack_bytes_per_thread);
	values[LAUNCH_SHARED_STATIC] = known(resources->static_shared_bytes);
	values[LAUNCH_SHARED_DYNAMIC] = known(resources->dynamic_shared_bytes);
	values[LAUNCH_SHARED] = values[LAUNCH_SHARED_STATIC] + values[LAUNCH_SHARED_DYNAMIC];
	if (launch_metric_is_available(LAUNCH_OCCUPANCY, limits))
		compute_occupancy(limits, known(resources->resident_blocks), values);
}
