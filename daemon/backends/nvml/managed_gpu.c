/* The processes, clocks and gauges of one device, through NVML or HGML. */
#include <math.h>

#include "daemon/backends/nvml/gpu_gauges.h"
#include "proto/support/macros.h"

#define PROCESSES_AT_FIRST 64
#define PROCESSES_MAX 65536

/* The driver's own bookkeeping. A CUDA context on a GPU with these counters takes far more. */
#define UNLISTED_BYTES_ALLOWED (64L << 20)
#define UNLISTED_BYTES_PER_PROCESS (8L << 20)

#define MEMORY_VERSION (sizeof(struct management_memory) | 2U << 24)
/* Stands for the frequency that the device holds at its rated power: its base clock. */
#define CLOCK_LIMIT_TDP 0xffffff01U

struct managed_gpu {
	struct managed_device device;
	struct management api;
	void *handle;
	/* NULL until they are first read. */
	struct gpu_gauges *gauges;
};

static void merge_process(GArray *processes, const struct management_process *process)
{
	for (guint i = 0; i < processes->len; i++)
		if (g_array_index(processes, struct management_process, i).pid == process->pid)
			return;
	g_array_append_vals(processes, process, 1);
}

static int merge_list(struct managed_gpu *gpu, management_list_fn *list, GArray *processes)
{
	int result = MANAGEMENT_INSUFFICIENT_SIZE;

	for (unsigned room = PROCESSES_AT_FIRST;
	     result == MANAGEMENT_INSUFFICIENT_SIZE && room <= PROCESSES_MAX; room *= 4) {
		g_autofree struct management_process *found =
			g_new(struct management_process, room);
		unsigned count = room;

		result = list(gpu->handle, &count, found);
		if (list == gpu->api.DeviceGetMPSComputeRunningProcesses_v3)
			gpu->device.has_mps_clients = !result && count;
		for (unsigned i = 0; !result && i < MIN(count, room); i++)
			merge_process(processes, &found[i]);
	}
	return result;
}

static const char *read_processes(struct managed_gpu *gpu, GArray *processes)
{
	management_list_fn *const others[] = { gpu->api.DeviceGetGraphicsRunningProcesses_v3,
					       gpu->api.DeviceGetMPSComputeRunningProcesses_v3 };

	if (!gpu->api.DeviceGetComputeRunningProcesses_v3)
		return management_why(MANAGEMENT_NO_FUNCTION);

	int result = merge_list(gpu, gpu->api.DeviceGetComputeRunningProcesses_v3, processes);
	for (size_t i = 0; !result && i < COUNT_OF(others); i++) {
		result = others[i] ? merge_list(gpu, others[i], processes) : MANAGEMENT_SUCCESS;
		if (result == MANAGEMENT_NOT_SUPPORTED)
			result = MANAGEMENT_SUCCESS;
	}
	return management_why(result);
}

static const char *list_processes(struct managed_device *device, GArray *pids)
{
	g_autoptr(GArray) processes = g_array_new(false, false, sizeof(struct management_process));
	const char *why = read_processes((struct managed_gpu *)device, processes);

	for (guint i = 0; !why && i < processes->len; i++) {
		pid_t pid = (pid_t)g_array_index(processes, struct management_process, i).pid;

		g_array_append_val(pids, pid);
	}
	return why;
}

static struct device_memory read_memory(struct managed_device *device)
{
	const struct managed_gpu *gpu = (struct managed_gpu *)device;
	struct management_memory memory = { .version = MEMORY_VERSION };

	if (!gpu->api.DeviceGetMemoryInfo_v2 ||
	    gpu->api.DeviceGetMemoryInfo_v2(gpu->handle, &memory))
		return (struct device_memory){ NAN, NAN };
	return (struct device_memory){ (double)memory.used, (double)memory.total };
}

static bool may_hide_a_context(struct managed_device *device, int64_t *bytes)
{
	g_autoptr(GArray) processes = g_array_new(false, false, sizeof(struct management_process));
	struct managed_gpu *gpu = (struct managed_gpu *)device;
	double before = read_memory(device).used_bytes;
	const char *failure = read_processes(gpu, processes);
	double after = read_memory(device).used_bytes;

	*bytes = -1;
	if (failure || isnan(before) || isnan(after))
		return true;

	/* A listed process may allocate or free between the readings. */
	uint64_t unlisted = (uint64_t)MIN(before, after);
	for (guint i = 0; i < processes->len; i++) {
		uint64_t listed = g_array_index(processes, struct management_process, i).bytes;

		if (listed != UINT64_MAX)
			unlisted -= MIN(unlisted, listed);
	}
	*bytes = (int64_t)unlisted;
	return *bytes > UNLISTED_BYTES_ALLOWED + UNLISTED_BYTES_PER_PROCESS * processes->len;
}

static const char *why_clocks_are_fixed(const struct managed_gpu *gpu)
{
	unsigned is_partitioned, pending;

	if (!gpu->api.DeviceSetGpuLockedClocks || !gpu->api.DeviceResetGpuLockedClocks)
		return management_why(MANAGEMENT_NO_FUNCTION);
	if (gpu->api.DeviceGetMigMode &&
	    !gpu->api.DeviceGetMigMode(gpu->handle, &is_partitioned, &pending) && is_partitioned)
		return "it is split by MIG, and its instances share one clock";
	return NULL;
}

static const char *lock_clocks(struct managed_device *device)
{
	const struct managed_gpu *gpu = (struct managed_gpu *)device;
	const char *why = why_clocks_are_fixed(gpu);

	return why ? why
		   : management_why(gpu->api.DeviceSetGpuLockedClocks(gpu->handle, CLOCK_LIMIT_TDP,
								      CLOCK_LIMIT_TDP));
}

static const char *reset_clocks(struct managed_device *device)
{
	const struct managed_gpu *gpu = (struct managed_gpu *)device;
	const char *why = why_clocks_are_fixed(gpu);

	return why ? why : management_why(gpu->api.DeviceResetGpuLockedClocks(gpu->handle));
}

static unsigned read_clock(const struct managed_gpu *gpu, unsigned type)
{
	unsigned mhz;

	if (!gpu->api.DeviceGetClockInfo || gpu->api.DeviceGetClockInfo(gpu->handle, type, &mhz))
		return 0;
	return mhz;
}

static struct device_clocks read_clocks(struct managed_device *device)
{
	const struct managed_gpu *gpu = (struct managed_gpu *)device;

	return (struct device_clocks){ read_clock(gpu, MANAGEMENT_CLOCK_CORE),
				       read_clock(gpu, MANAGEMENT_CLOCK_MEMORY) };
}

static void read_gauges(struct managed_device *device, struct gauge_reading readings[GAUGE_COUNT])
{
	struct managed_gpu *gpu = (struct managed_gpu *)device;

	if (!gpu->gauges)
		gpu->gauges = gpu_gauges_create(&gpu->api, gpu->handle);
	gpu_gauges_read(gpu->gauges, readings);
}

static void read_clock_gauges(struct managed_device *device,
			      struct gauge_reading readings[GAUGE_COUNT])
{
	const struct managed_gpu *gpu = (struct managed_gpu *)device;

	gpu_gauges_read_clocks(&gpu->api, gpu->handle, readings);
}

static void destroy(struct managed_device *device)
{
	struct managed_gpu *gpu = (struct managed_gpu *)device;

	g_clear_pointer(&gpu->gauges, gpu_gauges_destroy);
	gpu->api.Shutdown();
	g_free(device->uuid);
	g_free(device->node);
	g_free(device);
}

struct managed_device *managed_gpu_create(const struct management *api, void *handle)
{
	static const struct managed_operations operations = {
		list_processes, may_hide_a_context, lock_clocks,       reset_clocks, read_clocks,
		read_memory,    read_gauges,        read_clock_gauges, destroy
	};

	if (api->Init_v2())
		return NULL;

	struct managed_gpu *gpu = g_new(struct managed_gpu, 1);
	*gpu = (struct managed_gpu){ { .operations = &operations }, *api, handle, NULL };
	return &gpu->device;
}
