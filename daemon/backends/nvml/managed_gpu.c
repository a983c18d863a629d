/* The processes, clocks and gauges of one device, through NVML or HGML. */
#include <math.h>

#include "daemon/backends/nvml/management_api.h"
#include "daemon/base/kernel_file.h"
#include "proto/support/clock.h"
#include "proto/support/macros.h"
#include "proto/support/throttle.h"

#define PROCESSES_AT_FIRST 64
#define PROCESSES_MAX 65536

/* The driver's own bookkeeping. A CUDA context on a GPU with these counters takes far more. */
#define UNLISTED_BYTES_ALLOWED (64L << 20)
#define UNLISTED_BYTES_PER_PROCESS (8L << 20)

#define MEMORY_VERSION (sizeof(struct management_memory) | 2U << 24)
/* Stands for the frequency that the device holds at its rated power: its base clock. */
#define CLOCK_LIMIT_TDP 0xffffff01U
#define KIB 1024.0
#define MIB (KIB * KIB)
#define PER_MILLE 1e-3
#define SENSOR_DIE 0

#define REASON_IDLE 0x1

/* Calls a function that the library may lack. */
#define CALL(gpu, function, ...) \
	((gpu)->api.function ? (gpu)->api.function(__VA_ARGS__) : MANAGEMENT_NO_FUNCTION)

struct link_total {
	/* NaN without an earlier reading. */
	double kib;
	int64_t read_ns;
};

struct managed_gpu {
	struct managed_device device;
	struct management api;
	void *handle;
	/* The rest is set up when the gauges are first read. */
	bool has_gauges;
	bool has_links;
	struct link_total sent, received;
	/* Of the device's own performance monitor, GPM. A mean needs a sample at each end. */
	int monitor_result;
	void *earlier_sample, *later_sample;
	bool has_earlier_sample;
	struct management_metrics metrics;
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
	int result = list ? MANAGEMENT_INSUFFICIENT_SIZE : MANAGEMENT_NO_FUNCTION;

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
	int result = merge_list(gpu, gpu->api.DeviceGetComputeRunningProcesses_v3, processes);

	for (size_t i = 0; !result && i < COUNT_OF(others); i++) {
		result = merge_list(gpu, others[i], processes);
		if (result == MANAGEMENT_NOT_SUPPORTED || !others[i])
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

	if (CALL(gpu, DeviceGetMemoryInfo_v2, gpu->handle, &memory))
		return (struct device_memory){ NAN, NAN };
	return (struct device_memory){ (double)memory.used, (double)memory.total };
}

/*
 * Beside a Grace CPU, the GPU's memory is a NUMA node. Linux keeps files and programs' own pages
 * there, which count as used, but are no context's.
 */
static uint64_t bytes_of_linux(const struct managed_gpu *gpu)
{
	static const char *const labels[] = { " FilePages:", " AnonPages:", " Slab:" };
	uint64_t kib = 0;
	unsigned node;

	if (CALL(gpu, DeviceGetNumaNodeId, gpu->handle, &node))
		return 0;

	g_autofree char *text = kernel_file_read("/sys/devices/system/node/node%u/meminfo", node);
	for (size_t i = 0; text && i < COUNT_OF(labels); i++) {
		const char *line = strstr(text, labels[i]);

		kib += line ? g_ascii_strtoull(line + strlen(labels[i]), NULL, 10) : 0;
	}
	return kib << 10;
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
	uint64_t of_linux = bytes_of_linux(gpu);
	unlisted -= MIN(unlisted, of_linux);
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
	if (!CALL(gpu, DeviceGetMigMode, gpu->handle, &is_partitioned, &pending) && is_partitioned)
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

static struct gauge_reading reading_of(int result, double value)
{
	return (struct gauge_reading){ .value = result ? NAN : value,
				       .absence = management_why(result) };
}

static struct gauge_reading mean_of(int result, double value)
{
	struct gauge_reading reading = reading_of(result, value);

	reading.is_mean = true;
	return reading;
}

static int open_monitor(struct managed_gpu *gpu)
{
	struct management_monitor_support support = { .version = MANAGEMENT_MONITOR_VERSION };
	int result = CALL(gpu, GpmQueryDeviceSupport, gpu->handle, &support);

	if (!result && !support.is_supported)
		result = MANAGEMENT_NOT_SUPPORTED;
	if (!result && !gpu->api.GpmSampleFree)
		result = MANAGEMENT_NO_FUNCTION;
	if (!result)
		result = CALL(gpu, GpmSampleAlloc, &gpu->earlier_sample);
	return result ? result : CALL(gpu, GpmSampleAlloc, &gpu->later_sample);
}

static void open_gauges(struct managed_gpu *gpu)
{
	gpu->has_gauges = true;
	gpu->has_links = management_count_links(&gpu->api, gpu->handle) != 0;
	gpu->sent.kib = gpu->received.kib = NAN;
	gpu->monitor_result = open_monitor(gpu);
}

/* For the getters that take a kind, such as a clock or a sensor, and give a number. */
static struct gauge_reading read_number(const struct managed_gpu *gpu,
					int (*getter)(void *, unsigned, unsigned *), unsigned kind,
					double scale)
{
	unsigned number = 0;
	int result = getter ? getter(gpu->handle, kind, &number) : MANAGEMENT_NO_FUNCTION;

	return reading_of(result, number * scale);
}

static int read_field(const struct managed_gpu *gpu, unsigned id, unsigned scope, double *value)
{
	struct management_field field = { .id = id, .scope = scope };
	int result = CALL(gpu, DeviceGetFieldValues, gpu->handle, 1, &field);

	if (result || field.result)
		return result ? result : field.result;
	if (field.type == MANAGEMENT_TYPE_UNSIGNED)
		*value = field.value.narrow;
	else if (field.type == MANAGEMENT_TYPE_UNSIGNED_LONG ||
		 field.type == MANAGEMENT_TYPE_UNSIGNED_LONG_LONG)
		*value = (double)field.value.wide;
	else
		return MANAGEMENT_NOT_SUPPORTED;
	return MANAGEMENT_SUCCESS;
}

/* On recent devices the older getter gives the mean of a whole second. */
static struct gauge_reading read_power(const struct managed_gpu *gpu)
{
	unsigned milliwatts = 0;
	double instant;

	if (gpu->api.DeviceGetPowerUsage &&
	    !read_field(gpu, MANAGEMENT_FIELD_MILLIWATTS, 0, &instant))
		return reading_of(MANAGEMENT_SUCCESS, instant * PER_MILLE);

	int result = CALL(gpu, DeviceGetPowerUsage, gpu->handle, &milliwatts);
	return reading_of(result, milliwatts * PER_MILLE);
}

static struct gauge_reading read_throttles(const struct managed_gpu *gpu)
{
	static const uint64_t reasons_by_throttle[] = {
		[THROTTLE(POWER_CAP)] = 0x4,
		[THROTTLE(HEAT)] = 0x20 | 0x40,
		[THROTTLE(POWER_BRAKE)] = 0x80,
		[THROTTLE(HARDWARE)] = 0x8,
		[THROTTLE(CLOCK_SETTING)] = 0x2 | 0x100,
	};
	unsigned long long reasons = 0;
	unsigned throttles = 0;
	int result = CALL(gpu, DeviceGetCurrentClocksEventReasons, gpu->handle, &reasons);

	if (result == MANAGEMENT_NO_FUNCTION)
		result = CALL(gpu, DeviceGetCurrentClocksThrottleReasons, gpu->handle, &reasons);
	for (unsigned i = 0; i < COUNT_OF(reasons_by_throttle); i++) {
		throttles |= reasons & reasons_by_throttle[i] ? 1U << i : 0;
		reasons &= ~reasons_by_throttle[i];
	}
	if (reasons & ~REASON_IDLE)
		throttles |= 1U << THROTTLE(OTHER);
	return reading_of(result, throttles);
}

static void read_utilisation(const struct managed_gpu *gpu, struct gauge_reading *readings)
{
	struct management_utilisation busy = { 0 };
	int result = CALL(gpu, DeviceGetUtilizationRates, gpu->handle, &busy);

	readings[GAUGE(CORE_BUSY_PERCENT)] = reading_of(result, busy.core);
	readings[GAUGE(MEMORY_BUSY_PERCENT)] = reading_of(result, busy.memory);
}

static struct gauge_reading read_links(const struct managed_gpu *gpu, unsigned field,
				       struct link_total *total)
{
	const struct link_total earlier = *total;

	if (!gpu->has_links)
		return (struct gauge_reading){ NAN,
					       .absence = "the device has no link that is up" };
	*total = (struct link_total){ NAN, clock_now_ns() };

	int result = read_field(gpu, field, MANAGEMENT_ALL_LINKS, &total->kib);
	double seconds = (double)(total->read_ns - earlier.read_ns) / NS_PER_SECOND;
	/* A total that fell was reset. */
	return mean_of(result, total->kib >= earlier.kib
				       ? (total->kib - earlier.kib) * KIB / seconds
				       : NAN);
}

static void read_monitor(struct managed_gpu *gpu, struct gauge_reading *readings)
{
	static const struct {
		Acu__Gauge gauge;
		unsigned id;
		double scale;
	} wanted[] = { { GAUGE(MEMORY_BANDWIDTH_PERCENT), MANAGEMENT_METRIC_MEMORY_PERCENT, 1 },
		       { GAUGE(PCIE_SENT), MANAGEMENT_METRIC_PCIE_SENT_MIB, MIB },
		       { GAUGE(PCIE_RECEIVED), MANAGEMENT_METRIC_PCIE_RECEIVED_MIB, MIB } };
	struct management_metrics *metrics = &gpu->metrics;
	void *sample = gpu->later_sample;
	int result = gpu->monitor_result ? gpu->monitor_result
					 : CALL(gpu, GpmSampleGet, gpu->handle, sample);
	bool has_sample = !result;

	*metrics = (struct management_metrics){ MANAGEMENT_MONITOR_VERSION, COUNT_OF(wanted),
						gpu->earlier_sample, .later = sample };
	for (size_t i = 0; i < COUNT_OF(wanted); i++)
		metrics->metrics[i] = (struct management_metric){ wanted[i].id, .value = NAN };
	if (has_sample && gpu->has_earlier_sample)
		result = CALL(gpu, GpmMetricsGet, metrics);
	for (size_t i = 0; i < COUNT_OF(wanted); i++)
		readings[wanted[i].gauge] = mean_of(result ? result : metrics->metrics[i].result,
						    metrics->metrics[i].value * wanted[i].scale);
	gpu->later_sample = gpu->earlier_sample;
	gpu->earlier_sample = sample;
	gpu->has_earlier_sample = has_sample;
}

static void read_clock_gauges(struct managed_device *device,
			      struct gauge_reading readings[GAUGE_COUNT])
{
	const struct managed_gpu *gpu = (struct managed_gpu *)device;

	readings[GAUGE(CORE_MHZ)] =
		read_number(gpu, gpu->api.DeviceGetClockInfo, MANAGEMENT_CLOCK_CORE, 1);
	readings[GAUGE(MEMORY_MHZ)] =
		read_number(gpu, gpu->api.DeviceGetClockInfo, MANAGEMENT_CLOCK_MEMORY, 1);
	readings[GAUGE(THROTTLES)] = read_throttles(gpu);
}

static void read_gauges(struct managed_device *device, struct gauge_reading readings[GAUGE_COUNT])
{
	struct managed_gpu *gpu = (struct managed_gpu *)device;

	if (!gpu->has_gauges)
		open_gauges(gpu);
	read_clock_gauges(device, readings);
	readings[GAUGE(WATTS)] = read_power(gpu);
	readings[GAUGE(CELSIUS)] = read_number(gpu, gpu->api.DeviceGetTemperature, SENSOR_DIE, 1);
	/* Neither library has a getter for it. */
	readings[GAUGE(VOLTS)] = reading_of(MANAGEMENT_NO_FUNCTION, NAN);
	read_utilisation(gpu, readings);
	readings[GAUGE(LINK_SENT)] = read_links(gpu, MANAGEMENT_FIELD_LINK_SENT_KIB, &gpu->sent);
	readings[GAUGE(LINK_RECEIVED)] =
		read_links(gpu, MANAGEMENT_FIELD_LINK_RECEIVED_KIB, &gpu->received);
	read_monitor(gpu, readings);
	if (readings[GAUGE(PCIE_SENT)].absence || readings[GAUGE(PCIE_RECEIVED)].absence) {
		/* Each counts for 20 ms, and blocks for as long. */
		readings[GAUGE(PCIE_SENT)] = read_number(gpu, gpu->api.DeviceGetPcieThroughput,
							 MANAGEMENT_PCIE_SENT, KIB);
		readings[GAUGE(PCIE_RECEIVED)] = read_number(gpu, gpu->api.DeviceGetPcieThroughput,
							     MANAGEMENT_PCIE_RECEIVED, KIB);
	}
}

static void destroy(struct managed_device *device)
{
	struct managed_gpu *gpu = (struct managed_gpu *)device;

	if (gpu->earlier_sample)
		gpu->api.GpmSampleFree(gpu->earlier_sample);
	if (gpu->later_sample)
		gpu->api.GpmSampleFree(gpu->later_sample);
	gpu->api.Shutdown();
	g_free(device->uuid);
	g_strfreev(device->instances);
	g_free(device->node);
	g_free(device);
}

struct managed_device *managed_gpu_create(const struct management *api, void *handle)
{
	static const struct managed_operations operations = { list_processes,    may_hide_a_context,
							      lock_clocks,       reset_clocks,
							      read_memory,       read_gauges,
							      read_clock_gauges, destroy };

	if (api->Init_v2())
		return NULL;

	struct managed_gpu *gpu = g_new(struct managed_gpu, 1);
	*gpu = (struct managed_gpu){ { .operations = &operations }, *api, .handle = handle };
	return &gpu->device;
}
