#include "daemon/exporter/device_metrics.h"

#include <math.h>

#include "daemon/backends/meter.h"
#include "daemon/exporter/exposition.h"
#include "proto/support/clock.h"

#define MS_PER_SECOND 1000
#define PERCENT 0.01
#define MEGA 1e6
/* A reading older than this many intervals is not the device's state any more. */
#define STALE_INTERVALS 3

static const struct gauge_metric {
	Acu__Gauge gauge;
	double scale;
	const char *name, *help;
} gauge_metrics[] = {
	{ GAUGE(CORE_BUSY_PERCENT), PERCENT, "acu_device_busy_ratio",
	  "Share of the time in which a kernel ran." },
	{ GAUGE(MEMORY_BUSY_PERCENT), PERCENT, "acu_device_memory_busy_ratio",
	  "Share of the time in which memory was read or written." },
	{ GAUGE(MEMORY_BANDWIDTH_PERCENT), PERCENT, "acu_device_memory_bandwidth_ratio",
	  "Share of the peak bandwidth of memory." },
	{ GAUGE(CORE_MHZ), MEGA, "acu_device_core_clock_hertz", "Clock of the compute units." },
	{ GAUGE(MEMORY_MHZ), MEGA, "acu_device_memory_clock_hertz", "Clock of the memory." },
	{ GAUGE(WATTS), 1, "acu_device_power_watts", "Power that the device draws." },
	{ GAUGE(CELSIUS), 1, "acu_device_temperature_celsius", "Temperature of the chip." },
	{ GAUGE(VOLTS), 1, "acu_device_voltage_volts", "Voltage of the chip." },
	{ GAUGE(PCIE_SENT), 1, "acu_device_pcie_sent_bytes_per_second", "Sent over PCIe." },
	{ GAUGE(PCIE_RECEIVED), 1, "acu_device_pcie_received_bytes_per_second",
	  "Received over PCIe." },
	{ GAUGE(LINK_SENT), 1, "acu_device_link_sent_bytes_per_second",
	  "Sent to other devices, over all links." },
	{ GAUGE(LINK_RECEIVED), 1, "acu_device_link_received_bytes_per_second",
	  "Received from other devices, over all links." },
};

static const char *const throttle_names[] = {
	[ACU__THROTTLE__THROTTLE_POWER_CAP] = "power_cap",
	[ACU__THROTTLE__THROTTLE_HEAT] = "heat",
	[ACU__THROTTLE__THROTTLE_POWER_BRAKE] = "power_brake",
	[ACU__THROTTLE__THROTTLE_HARDWARE] = "hardware",
	[ACU__THROTTLE__THROTTLE_CLOCK_SETTING] = "clock_setting",
	[ACU__THROTTLE__THROTTLE_OTHER] = "other",
};

struct card {
	const Acu__MachineDevice *device;
	struct meter *meter;
	struct meter_reading last;
	bool is_up;
};

struct device_metrics {
	GPtrArray *devices;
	/* One for each device. */
	struct card *cards;
	int64_t stale_ns;
	/* Until then, a card that has never answered is neither up nor down. */
	int64_t due_ns;
};

/* For a device that has fallen off its bus, the driver answers at once, with errors. */
static bool has_any_value(const struct meter_reading *reading)
{
	for (size_t gauge = 0; gauge < GAUGE_COUNT; gauge++)
		if (!isnan(reading->gauges[gauge].value))
			return true;
	return !isnan(reading->memory.total_bytes);
}

static void refresh(int fd, short events, void *data)
{
	const struct device_metrics *metrics = data;
	(void)fd, (void)events;

	for (guint i = 0; i < metrics->devices->len; i++) {
		struct card *card = &metrics->cards[i];
		g_autoptr(GArray) readings = meter_take(card->meter);

		if (readings->len)
			card->last =
				g_array_index(readings, struct meter_reading, readings->len - 1);
		card->is_up =
			g_get_real_time() * NS_PER_US - card->last.time_ns < metrics->stale_ns &&
			has_any_value(&card->last);
	}
}

struct device_metrics *device_metrics_create(struct event_base *loop, unsigned interval_seconds)
{
	struct device_metrics *metrics = g_new(struct device_metrics, 1);

	metrics->devices = backend_list_all_devices();
	metrics->cards = g_new0(struct card, metrics->devices->len);
	metrics->stale_ns = NS_PER_SECOND * STALE_INTERVALS * interval_seconds;
	metrics->due_ns = clock_now_ns() + metrics->stale_ns;
	for (guint i = 0; i < metrics->devices->len; i++) {
		const Acu__MachineDevice *device = metrics->cards[i].device =
			metrics->devices->pdata[i];

		metrics->cards[i].meter =
			meter_start(METER_ALL, backend_find(device->backend), device->uuid, 0,
				    false, interval_seconds * MS_PER_SECOND);
	}
	/* A meter that nobody empties stops keeping its newest readings. */
	event_add(event_new(loop, -1, EV_PERSIST, refresh, metrics),
		  &(struct timeval){ .tv_sec = interval_seconds });
	return metrics;
}

static double reading_of(const struct card *card, Acu__Gauge gauge)
{
	return card->is_up ? card->last.gauges[gauge].value : NAN;
}

static void write_identities(const struct device_metrics *metrics, GString *page)
{
	struct family up = { page, "acu_device_up",
			     "Whether the driver has lately given a gauge of the device.", false };
	struct family links = { page, "acu_device_links",
				"Links to other devices that were up when the exporter started.",
				false };

	for (guint i = 0; i < metrics->devices->len; i++) {
		const struct card *card = &metrics->cards[i];

		if (card->last.time_ns || clock_now_ns() >= metrics->due_ns)
			family_add(&up, card->is_up, CARD_LABEL(i), "uuid", card->device->uuid,
				   "backend", card->device->backend, NULL);
	}
	for (guint i = 0; i < metrics->devices->len; i++)
		if (metrics->cards[i].device->link_count >= 0)
			family_add(&links, metrics->cards[i].device->link_count, CARD_LABEL(i),
				   NULL);
}

static void write_memory(const struct device_metrics *metrics, GString *page)
{
	struct family used = { page, "acu_device_memory_used_bytes", "Memory that is allocated.",
			       false };
	struct family size = { page, "acu_device_memory_size_bytes", "Memory that the device has.",
			       false };

	for (guint i = 0; i < metrics->devices->len; i++)
		if (metrics->cards[i].is_up)
			family_add(&used, metrics->cards[i].last.memory.used_bytes, CARD_LABEL(i),
				   NULL);
	for (guint i = 0; i < metrics->devices->len; i++)
		if (metrics->cards[i].is_up)
			family_add(&size, metrics->cards[i].last.memory.total_bytes, CARD_LABEL(i),
				   NULL);
}

static void write_throttles(const struct device_metrics *metrics, GString *page)
{
	struct family family = { page, "acu_device_throttled",
				 "Whether this reason holds the clocks down.", false };

	for (guint i = 0; i < metrics->devices->len; i++) {
		double bits = reading_of(&metrics->cards[i], GAUGE(THROTTLES));

		for (size_t bit = 0; !isnan(bits) && bit < G_N_ELEMENTS(throttle_names); bit++)
			family_add(&family, (unsigned)bits >> bit & 1, CARD_LABEL(i), "reason",
				   throttle_names[bit], NULL);
	}
}

void device_metrics_write(struct device_metrics *metrics, GString *page)
{
	refresh(-1, 0, metrics);
	write_identities(metrics, page);
	for (size_t row = 0; row < G_N_ELEMENTS(gauge_metrics); row++) {
		const struct gauge_metric *metric = &gauge_metrics[row];
		struct family family = { page, metric->name, metric->help, false };

		for (guint i = 0; i < metrics->devices->len; i++)
			family_add(&family,
				   reading_of(&metrics->cards[i], metric->gauge) * metric->scale,
				   CARD_LABEL(i), NULL);
	}
	write_memory(metrics, page);
	write_throttles(metrics, page);
}
