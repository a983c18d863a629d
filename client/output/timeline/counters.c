#include "client/output/timeline/counters.h"

#include <math.h>

#include "proto/message.h"
#include "proto/support/macros.h"
#include "proto/support/throttle.h"

#define GAUGE(NAME) ACU__GAUGE__GAUGE_##NAME
#define PER_MILLION 1e-6
#define DEVICES_MAX 256

static const struct {
	const char *name;
	const char *unit;
	double scale;
} gauges[] = {
	[GAUGE(CORE_MHZ)] = { "Core clock", "MHz", 1 },
	[GAUGE(MEMORY_MHZ)] = { "Memory clock", "MHz", 1 },
	[GAUGE(WATTS)] = { "Power", "W", 1 },
	[GAUGE(CELSIUS)] = { "Temperature", "C", 1 },
	[GAUGE(VOLTS)] = { "Voltage", "V", 1 },
	[GAUGE(THROTTLES)] = { "Throttled", "at all", 1 },
	[GAUGE(CORE_BUSY_PERCENT)] = { "Cores busy", "%", 1 },
	[GAUGE(MEMORY_BUSY_PERCENT)] = { "Memory busy", "%", 1 },
	[GAUGE(MEMORY_BANDWIDTH_PERCENT)] = { "Memory bandwidth", "% of peak", 1 },
	[GAUGE(PCIE_SENT)] = { "PCIe sent", "MB/s", PER_MILLION },
	[GAUGE(PCIE_RECEIVED)] = { "PCIe received", "MB/s", PER_MILLION },
	[GAUGE(LINK_SENT)] = { "Links sent", "MB/s", PER_MILLION },
	[GAUGE(LINK_RECEIVED)] = { "Links received", "MB/s", PER_MILLION },
};

struct gauged_device {
	struct event_writer *writer;
	const char *host;
	const Acu__Device *record;
	/* 0 before its first value. */
	uint32_t pid;
	uint32_t interval_ms;
	uint64_t last_sample_ns;
	/* A reason gets a track once it has held. */
	unsigned seen_throttles;
	char *absence;
	char *absences[COUNT_OF(gauges)];
	/* A viewer draws the last value on, so a time without one is marked. Otherwise 0. */
	uint64_t unread_since_ns[COUNT_OF(gauges)];
	struct place unread_places[COUNT_OF(gauges)];
	bool has_values[COUNT_OF(gauges)];
	/* The track that shows when bursts of live samples were taken. */
	struct place bursts;
};

static void device_destroy(void *data)
{
	struct gauged_device *device = data;

	for (size_t i = 0; i < COUNT_OF(gauges); i++)
		g_free(device->absences[i]);
	g_free(device->absence);
	g_free(device);
}

/* NULL for more than a session can have. */
static struct gauged_device *find_or_add_device(GPtrArray *devices, struct event_writer *writer,
						const struct report *report, uint32_t id)
{
	const Acu__Device *record = report_device_record(report, id);

	for (guint i = 0; i < devices->len; i++)
		if (((struct gauged_device *)devices->pdata[i])->record == record)
			return devices->pdata[i];
	if (devices->len == DEVICES_MAX)
		return NULL;

	struct gauged_device *device = g_new(struct gauged_device, 1);
	*device = (struct gauged_device){ writer, report->session->host, .record = record };
	g_ptr_array_add(devices, device);
	return device;
}

static void put_value(struct gauged_device *device, const char *name, const char *unit,
		      uint64_t time_ns, double value)
{
	struct event_writer *writer = device->writer;
	char number[G_ASCII_DTOSTR_BUF_SIZE];

	if (!device->pid) {
		g_autofree char *title =
			g_strdup_printf("Gauges of %s, device %u (%s)", device->host,
					device->record->index, device->record->name);

		device->pid = event_add_process(writer, title);
	}
	event_begin(writer, 'C', "gauge", name, (struct place){ device->pid, device->pid },
		    time_ns);
	event_begin_args(writer);
	json_literal(&writer->json, unit, g_ascii_formatd(number, sizeof(number), "%.7g", value));
	event_end(writer);
}

static void put_throttles(struct gauged_device *device, uint64_t time_ns, double value)
{
	unsigned reasons = (unsigned)CLAMP(value, 0, UINT16_MAX);

	put_value(device, gauges[GAUGE(THROTTLES)].name, gauges[GAUGE(THROTTLES)].unit, time_ns,
		  reasons != 0);
	device->seen_throttles |= reasons;
	for (unsigned i = 0; i < THROTTLE_COUNT; i++) {
		if (!(device->seen_throttles >> i & 1))
			continue;

		g_autofree char *name = g_strconcat("Throttled ", throttle_cause(i), NULL);
		put_value(device, name, "now", time_ns, reasons >> i & 1);
	}
}

static void end_unread_time(struct gauged_device *device, size_t gauge, uint64_t end_ns)
{
	struct event_writer *writer = device->writer;
	struct place *place = &device->unread_places[gauge];
	uint64_t start_ns = device->unread_since_ns[gauge];

	device->unread_since_ns[gauge] = 0;
	if (!start_ns || end_ns <= start_ns)
		return;
	if (!place->tid) {
		g_autofree char *name = g_strconcat(gauges[gauge].name, " is unknown", NULL);

		*place = event_add_thread(writer, device->pid, name, gauge);
	}
	event_begin(writer, 'X', "gap",
		    device->absences[gauge] ? device->absences[gauge] : "not read", *place,
		    start_ns);
	event_microseconds(writer, "dur", end_ns - start_ns);
	event_end(writer);
}

static void put_reading(struct gauged_device *device, size_t gauge, uint64_t time_ns, double value)
{
	if (time_ns < device->writer->origin_ns)
		return;
	if (!isfinite(value)) {
		if (device->has_values[gauge] && !device->unread_since_ns[gauge])
			device->unread_since_ns[gauge] = time_ns;
		return;
	}
	end_unread_time(device, gauge, time_ns);
	device->has_values[gauge] = true;
	if (gauge == GAUGE(THROTTLES))
		put_throttles(device, time_ns, value);
	else
		put_value(device, gauges[gauge].name, gauges[gauge].unit, time_ns,
			  value * gauges[gauge].scale);
}

static void keep_reason(char **kept, const char *reason)
{
	if (!*reason)
		return;
	g_free(*kept);
	*kept = g_strdup(reason);
}

static void put_clock_changes(struct gauged_device *device, const Acu__Telemetry *samples)
{
	uint64_t time_ns = 0;

	for (size_t i = 0; i < MIN(samples->n_clock_time_steps, samples->n_clock_mhz); i++) {
		time_ns += (uint64_t)samples->clock_time_steps[i];
		if (time_ns >= device->writer->origin_ns && time_ns <= INT64_MAX &&
		    isfinite(samples->clock_mhz[i]))
			put_value(device, gauges[GAUGE(CORE_MHZ)].name,
				  gauges[GAUGE(CORE_MHZ)].unit, time_ns, samples->clock_mhz[i]);
	}
}

static void put_samples(struct gauged_device *device, const Acu__Telemetry *samples)
{
	static const Acu__GaugeSeries no_series = ACU__GAUGE_SERIES__INIT;
	const Acu__GaugeSeries *by_gauge[COUNT_OF(gauges)];
	uint64_t time_ns = 0;

	for (size_t gauge = 0; gauge < COUNT_OF(gauges); gauge++)
		by_gauge[gauge] = &no_series;
	for (size_t i = 0; i < samples->n_series; i++)
		if ((unsigned)samples->series[i]->gauge < COUNT_OF(gauges))
			by_gauge[samples->series[i]->gauge] = samples->series[i];
	for (size_t gauge = 0; gauge < COUNT_OF(gauges); gauge++)
		keep_reason(&device->absences[gauge], by_gauge[gauge]->absence);
	keep_reason(&device->absence, samples->absence);
	device->interval_ms = MAX(device->interval_ms, samples->interval_ms);
	put_clock_changes(device, samples);

	for (size_t i = 0; i < samples->n_time_steps; i++) {
		time_ns += (uint64_t)samples->time_steps[i];
		if (time_ns <= device->last_sample_ns || time_ns > INT64_MAX)
			continue;
		/* A viewer draws a value from its time on, and a mean is of the time before. */
		for (size_t gauge = 0; gauge < COUNT_OF(gauges); gauge++) {
			const Acu__GaugeSeries *series = by_gauge[gauge];

			put_reading(device, gauge,
				    series->is_mean ? device->last_sample_ns : time_ns,
				    i < series->n_values ? series->values[i] : NAN);
		}
		device->last_sample_ns = time_ns;
	}
}

/* A viewer draws a value until the next, so equal ones are left out and the last is followed by 0.
 */
static void put_track(struct gauged_device *device, const Acu__CounterTrack *track,
		      const uint64_t *times_ns, size_t count)
{
	const char *unit = *track->unit ? track->unit : "value";
	float shown = NAN;

	for (size_t i = 0; i < MIN(count, track->n_values); i++) {
		if (isfinite(track->values[i]) && track->values[i] != shown)
			put_value(device, track->metric, unit, times_ns[i],
				  shown = track->values[i]);
	}
	if (!isnan(shown) && shown != 0)
		put_value(device, track->metric, unit, times_ns[count], 0);
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): the analyzer does not know g_autofree */
static void put_burst(struct gauged_device *device, const Acu__CounterTracks *burst)
{
	struct event_writer *writer = device->writer;
	g_autofree uint64_t *times_ns = g_new(uint64_t, burst->n_time_steps);
	size_t count = burst->n_time_steps - 1;

	for (size_t i = 0; i < burst->n_time_steps; i++) {
		times_ns[i] = (i ? times_ns[i - 1] : 0) + (uint64_t)burst->time_steps[i];
		if (times_ns[i] < (i ? times_ns[i - 1] : writer->origin_ns) ||
		    times_ns[i] > INT64_MAX)
			return;
	}
	for (size_t i = 0; burst->n_time_steps > 1 && i < burst->n_tracks; i++)
		put_track(device, burst->tracks[i], times_ns, count);
	if (burst->n_time_steps < 2 || !device->pid)
		return;
	if (!device->bursts.tid)
		device->bursts =
			event_add_thread(writer, device->pid, "Live counters", COUNT_OF(gauges));
	event_begin(writer, 'X', "burst", "sampled", device->bursts, times_ns[0]);
	event_microseconds(writer, "dur", times_ns[count] - times_ns[0]);
	event_end(writer);
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

static void conclude(struct gauged_device *device, struct json_writer *json)
{
	json_open(json, NULL, "{");
	json_count(json, "device", device->record->index);
	json_number(json, "interval_ms", device->interval_ms ? device->interval_ms : NAN);
	json_open(json, "absent", "{");
	for (size_t gauge = 0; gauge < COUNT_OF(gauges); gauge++) {
		const char *why = device->absence ? device->absence : device->absences[gauge];

		end_unread_time(device, gauge, device->last_sample_ns);
		if (why || !device->has_values[gauge])
			json_string(json, gauges[gauge].name,
				    why ? why : "there are too few samples");
	}
	json_close(json, "}");
	json_close(json, "}");
}

bool counters_write(struct event_writer *writer, struct json_writer *json,
		    const struct trace_report *report, GError **error)
{
	g_autoptr(GPtrArray) devices = g_ptr_array_new_with_free_func(device_destroy);
	FILE *file = report_source_open(report->source, error);
	struct record_reader reader;
	bool has_read = file && record_reader_init(&reader, file, error);

	for (Acu__Record *record;
	     has_read &&
	     (record = record_reader_next(&reader, RECORD_KIND(TELEMETRY) | RECORD_KIND(TRACKS)));
	     message_free(record)) {
		bool is_burst = record->kind_case == ACU__RECORD__KIND_TRACKS;
		struct gauged_device *device = find_or_add_device(
			devices, writer, report->report,
			is_burst ? record->tracks->device : record->telemetry->device);

		if (device && is_burst)
			put_burst(device, record->tracks);
		else if (device)
			put_samples(device, record->telemetry);
	}
	report_source_close(report->source, file);
	for (guint i = 0; i < devices->len; i++)
		conclude(devices->pdata[i], json);
	return has_read;
}
