#include "daemon/backends/nvml/gpu_gauges.h"

#include <math.h>

#include "proto/support/clock.h"
#include "proto/support/macros.h"
#include "proto/support/throttle.h"

#define KIB 1024.0
#define MIB (KIB * KIB)
#define PER_MILLE 1e-3
#define SENSOR_DIE 0

#define REASON_IDLE 0x1

/* Calls a function that the library may lack. */
#define CALL_API(api, function, ...) \
	((api)->function ? (api)->function(__VA_ARGS__) : MANAGEMENT_NO_FUNCTION)
#define CALL(gauges, ...) CALL_API((gauges)->api, __VA_ARGS__)

struct link_total {
	/* NaN without an earlier reading. */
	double kib;
	int64_t read_ns;
};

struct gpu_gauges {
	const struct management *api;
	void *handle;
	bool has_links;
	struct link_total sent, received;
	/* Of the device's own performance monitor, GPM. A mean needs a sample at each end. */
	int monitor_result;
	void *earlier_sample, *later_sample;
	bool has_earlier_sample;
	struct management_metrics metrics;
};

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

static int open_monitor(struct gpu_gauges *gauges)
{
	struct management_monitor_support support = { .version = MANAGEMENT_MONITOR_VERSION };
	int result = CALL(gauges, GpmQueryDeviceSupport, gauges->handle, &support);

	if (!result && !support.is_supported)
		result = MANAGEMENT_NOT_SUPPORTED;
	if (!result && !gauges->api->GpmSampleFree)
		result = MANAGEMENT_NO_FUNCTION;
	if (!result)
		result = CALL(gauges, GpmSampleAlloc, &gauges->earlier_sample);
	return result ? result : CALL(gauges, GpmSampleAlloc, &gauges->later_sample);
}

struct gpu_gauges *gpu_gauges_create(const struct management *api, void *handle)
{
	struct gpu_gauges *gauges = g_new0(struct gpu_gauges, 1);

	gauges->api = api;
	gauges->handle = handle;
	gauges->has_links = management_count_links(api, handle) != 0;
	gauges->sent.kib = gauges->received.kib = NAN;
	gauges->monitor_result = open_monitor(gauges);
	return gauges;
}

void gpu_gauges_destroy(struct gpu_gauges *gauges)
{
	if (gauges->earlier_sample)
		gauges->api->GpmSampleFree(gauges->earlier_sample);
	if (gauges->later_sample)
		gauges->api->GpmSampleFree(gauges->later_sample);
	g_free(gauges);
}

static struct gauge_reading read_clock(const struct management *api, void *handle, unsigned type)
{
	unsigned mhz = 0;
	int result = CALL_API(api, DeviceGetClockInfo, handle, type, &mhz);

	return reading_of(result, mhz);
}

static int read_field(const struct gpu_gauges *gauges, unsigned id, unsigned scope, double *value)
{
	struct management_field field = { .id = id, .scope = scope };
	int result = CALL(gauges, DeviceGetFieldValues, gauges->handle, 1, &field);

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
static struct gauge_reading read_power(const struct gpu_gauges *gauges)
{
	unsigned milliwatts = 0;
	double instant;

	if (gauges->api->DeviceGetPowerUsage &&
	    !read_field(gauges, MANAGEMENT_FIELD_MILLIWATTS, 0, &instant))
		return reading_of(MANAGEMENT_SUCCESS, instant * PER_MILLE);

	int result = CALL(gauges, DeviceGetPowerUsage, gauges->handle, &milliwatts);
	return reading_of(result, milliwatts * PER_MILLE);
}

static struct gauge_reading read_temperature(const struct gpu_gauges *gauges)
{
	unsigned celsius = 0;
	int result = CALL(gauges, DeviceGetTemperature, gauges->handle, SENSOR_DIE, &celsius);

	return reading_of(result, celsius);
}

static struct gauge_reading read_throttles(const struct management *api, void *handle)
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
	int result = CALL_API(api, DeviceGetCurrentClocksEventReasons, handle, &reasons);

	if (result == MANAGEMENT_NO_FUNCTION)
		result = CALL_API(api, DeviceGetCurrentClocksThrottleReasons, handle, &reasons);
	for (unsigned i = 0; i < COUNT_OF(reasons_by_throttle); i++) {
		throttles |= reasons & reasons_by_throttle[i] ? 1U << i : 0;
		reasons &= ~reasons_by_throttle[i];
	}
	if (reasons & ~REASON_IDLE)
		throttles |= 1U << THROTTLE(OTHER);
	return reading_of(result, throttles);
}

static void read_utilisation(const struct gpu_gauges *gauges, struct gauge_reading *readings)
{
	struct management_utilisation busy = { 0 };
	int result = CALL(gauges, DeviceGetUtilizationRates, gauges->handle, &busy);

	readings[GAUGE(CORE_BUSY_PERCENT)] = reading_of(result, busy.core);
	readings[GAUGE(MEMORY_BUSY_PERCENT)] = reading_of(result, busy.memory);
}

static struct gauge_reading read_links(const struct gpu_gauges *gauges, unsigned field,
				       struct link_total *total)
{
	const struct link_total earlier = *total;

	if (!gauges->has_links)
		return (struct gauge_reading){ NAN,
					       .absence = "the device has no link that is up" };
	*total = (struct link_total){ NAN, clock_now_ns() };

	int result = read_field(gauges, field, MANAGEMENT_ALL_LINKS, &total->kib);
	double seconds = (double)(total->read_ns - earlier.read_ns) / NS_PER_SECOND;
	/* A total that fell was reset. */
	return mean_of(result, total->kib >= earlier.kib
				       ? (total->kib - earlier.kib) * KIB / seconds
				       : NAN);
}

static void read_monitor(struct gpu_gauges *gauges, struct gauge_reading *readings)
{
	static const struct {
		Acu__Gauge gauge;
		unsigned id;
		double scale;
	} wanted[] = { { GAUGE(MEMORY_BANDWIDTH_PERCENT), MANAGEMENT_METRIC_MEMORY_PERCENT, 1 },
		       { GAUGE(PCIE_SENT), MANAGEMENT_METRIC_PCIE_SENT_MIB, MIB },
		       { GAUGE(PCIE_RECEIVED), MANAGEMENT_METRIC_PCIE_RECEIVED_MIB, MIB } };
	struct management_metrics *metrics = &gauges->metrics;
	void *sample = gauges->later_sample;
	int result = gauges->monitor_result ? gauges->monitor_result
					    : CALL(gauges, GpmSampleGet, gauges->handle, sample);
	bool has_sample = !result;

	*metrics = (struct management_metrics){ MANAGEMENT_MONITOR_VERSION, COUNT_OF(wanted),
						gauges->earlier_sample, .later = sample };
	for (size_t i = 0; i < COUNT_OF(wanted); i++)
		metrics->metrics[i] = (struct management_metric){ wanted[i].id, .value = NAN };
	if (has_sample && gauges->has_earlier_sample)
		result = CALL(gauges, GpmMetricsGet, metrics);
	for (size_t i = 0; i < COUNT_OF(wanted); i++)
		readings[wanted[i].gauge] = mean_of(result ? result : metrics->metrics[i].result,
						    metrics->metrics[i].value * wanted[i].scale);
	gauges->later_sample = gauges->earlier_sample;
	gauges->earlier_sample = sample;
	gauges->has_earlier_sample = has_sample;
}

/* It counts for 20 ms, and blocks for as long. */
static struct gauge_reading read_pcie(const struct gpu_gauges *gauges, unsigned direction)
{
	unsigned kib = 0;
	int result = CALL(gauges, DeviceGetPcieThroughput, gauges->handle, direction, &kib);

	return reading_of(result, kib * KIB);
}

void gpu_gauges_read_clocks(const struct management *api, void *handle,
			    struct gauge_reading readings[GAUGE_COUNT])
{
	readings[GAUGE(CORE_MHZ)] = read_clock(api, handle, MANAGEMENT_CLOCK_CORE);
	readings[GAUGE(MEMORY_MHZ)] = read_clock(api, handle, MANAGEMENT_CLOCK_MEMORY);
	readings[GAUGE(THROTTLES)] = read_throttles(api, handle);
}

void gpu_gauges_read(struct gpu_gauges *gauges, struct gauge_reading readings[GAUGE_COUNT])
{
	gpu_gauges_read_clocks(gauges->api, gauges->handle, readings);
	readings[GAUGE(WATTS)] = read_power(gauges);
	readings[GAUGE(CELSIUS)] = read_temperature(gauges);
	/* Neither library has a getter for it. */
	readings[GAUGE(VOLTS)] = reading_of(MANAGEMENT_NO_FUNCTION, NAN);
	read_utilisation(gauges, readings);
	readings[GAUGE(LINK_SENT)] =
		read_links(gauges, MANAGEMENT_FIELD_LINK_SENT_KIB, &gauges->sent);
	readings[GAUGE(LINK_RECEIVED)] =
		read_links(gauges, MANAGEMENT_FIELD_LINK_RECEIVED_KIB, &gauges->received);
	read_monitor(gauges, readings);
	if (readings[GAUGE(PCIE_SENT)].absence || readings[GAUGE(PCIE_RECEIVED)].absence) {
		readings[GAUGE(PCIE_SENT)] = read_pcie(gauges, MANAGEMENT_PCIE_SENT);
		readings[GAUGE(PCIE_RECEIVED)] = read_pcie(gauges, MANAGEMENT_PCIE_RECEIVED);
	}
}
