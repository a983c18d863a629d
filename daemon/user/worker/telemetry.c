#include "daemon/user/worker/telemetry.h"

#include <math.h>

#include "daemon/backends/meter.h"
#include "proto/support/throttle.h"

#define SEND_INTERVAL_SECONDS 1
#define STOP_WAIT_US G_TIME_SPAN_SECOND
/* Samples wait in their meters while the client is so far behind. */
#define UNSENT_BYTES_MAX (64 << 20)

struct metered_device {
	uint32_t id;
	unsigned index;
	struct meter *meter;
	/* The last that the report was given for each gauge. */
	const char *absences[GAUGE_COUNT];
};

struct telemetry {
	struct session *session;
	struct event *sending;
	GArray *devices;
	bool is_concluded;
};

/* `values` has room for one of each reading. Returns false if the series says nothing new. */
static bool fill_series(Acu__GaugeSeries *series, struct metered_device *device,
			const GArray *readings)
{
	const char **last_absence = &device->absences[series->gauge];

	for (guint i = 0; i < readings->len; i++) {
		const struct gauge_reading *reading =
			&g_array_index(readings, struct meter_reading, i).gauges[series->gauge];

		series->values[i] = (float)reading->value;
		if (!isnan(reading->value)) {
			series->n_values = readings->len;
			series->is_mean = reading->is_mean;
		} else if (reading->absence && reading->absence != *last_absence) {
			*last_absence = reading->absence;
			series->absence = (char *)reading->absence;
		}
	}
	return series->n_values || *series->absence;
}

static void warn_of_throttling(const struct telemetry *telemetry, unsigned index,
			       const GArray *readings)
{
	unsigned reasons = 0;

	for (guint i = 0; i < readings->len; i++) {
		double value = g_array_index(readings, struct meter_reading, i)
				       .gauges[GAUGE(THROTTLES)]
				       .value;

		reasons |= isnan(value) ? 0 : (unsigned)value & THROTTLES_FORCED;
	}
	for (unsigned throttle = 0; throttle < THROTTLE_COUNT; throttle++)
		if (reasons >> throttle & 1)
			recorder_note(telemetry->session->recorder, false,
				      "The clocks of device %u were throttled %s, which can "
				      "lengthen durations.",
				      index, throttle_cause(throttle));
}

static void send_readings(const struct telemetry *telemetry, struct metered_device *device)
{
	g_autoptr(GArray) readings = meter_take(device->meter);

	if (!readings->len)
		return;

	g_autofree int64_t *steps = g_new(int64_t, readings->len);
	g_autofree float *values = g_new(float, (size_t)GAUGE_COUNT * readings->len);
	Acu__GaugeSeries series[GAUGE_COUNT], *listed[GAUGE_COUNT];
	Acu__Telemetry record = ACU__TELEMETRY__INIT;
	int64_t time_ns = 0;

	for (guint i = 0; i < readings->len; i++) {
		steps[i] = g_array_index(readings, struct meter_reading, i).time_ns - time_ns;
		time_ns += steps[i];
	}
	for (size_t gauge = 0; gauge < GAUGE_COUNT; gauge++) {
		acu__gauge_series__init(&series[gauge]);
		series[gauge].gauge = gauge;
		series[gauge].values = values + gauge * readings->len;
		if (fill_series(&series[gauge], device, readings))
			listed[record.n_series++] = &series[gauge];
	}

	g_autoptr(GArray) changes = meter_take_clock_changes(device->meter);
	const struct clock_change *change = (struct clock_change *)changes->data;
	g_autofree int64_t *change_steps = g_new(int64_t, changes->len);
	g_autofree float *change_mhz = g_new(float, changes->len);
	for (guint i = 0; i < changes->len; i++) {
		change_steps[i] = change[i].time_ns - (i ? change[i - 1].time_ns : 0);
		change_mhz[i] = (float)change[i].mhz;
	}
	record.n_clock_time_steps = record.n_clock_mhz = changes->len;
	record.clock_time_steps = change_steps;
	record.clock_mhz = change_mhz;
	record.device = device->id;
	record.interval_ms = GAUGE_PAUSE_MS;
	record.n_time_steps = readings->len;
	record.time_steps = steps;
	record.series = listed;
	RECORD(telemetry->session, TELEMETRY, telemetry, &record);
	if (!telemetry->session->request->settings->trace_kinds)
		warn_of_throttling(telemetry, device->index, readings);
}

static struct metered_device *device_at(const struct telemetry *telemetry, guint place)
{
	return &g_array_index(telemetry->devices, struct metered_device, place);
}

static void on_time_to_send(int fd, short events, void *data)
{
	struct telemetry *telemetry = data;
	(void)fd, (void)events;

	if (channel_unsent_bytes(telemetry->session->client) < UNSENT_BYTES_MAX)
		for (guint i = 0; i < telemetry->devices->len; i++)
			send_readings(telemetry, device_at(telemetry, i));
}

struct telemetry *telemetry_create(struct session *session)
{
	struct telemetry *telemetry = g_new0(struct telemetry, 1);

	telemetry->session = session;
	telemetry->sending = event_new(session->loop, -1, EV_PERSIST, on_time_to_send, telemetry);
	telemetry->devices = g_array_new(false, false, sizeof(struct metered_device));
	return telemetry;
}

void telemetry_add(struct telemetry *telemetry, const struct device *device, pid_t pid)
{
	bool is_for_trace = telemetry->session->request->settings->trace_kinds;

	if (telemetry->is_concluded || device->is_excluded ||
	    !(is_for_trace || device->backend->add_devices))
		return;
	for (guint i = 0; i < telemetry->devices->len; i++) {
		if (device_at(telemetry, i)->id == device->id) {
			meter_add_user(device_at(telemetry, i)->meter, pid);
			return;
		}
	}

	/* An agent can name any device, so in the service only the driver's word shows its use. */
	struct meter *meter = meter_start(is_for_trace ? METER_TRACE : METER_CLOCKS,
					  device->backend, device->report->uuid, pid,
					  telemetry->session->is_of_service, GAUGE_PAUSE_MS);
	struct metered_device added = { device->id, device->index, .meter = meter };

	g_array_append_val(telemetry->devices, added);
	evtimer_add(telemetry->sending, &(struct timeval){ .tv_sec = SEND_INTERVAL_SECONDS });
}

void telemetry_conclude(struct telemetry *telemetry)
{
	int64_t deadline_us = g_get_monotonic_time() + STOP_WAIT_US;

	telemetry->is_concluded = true;
	evtimer_del(telemetry->sending);
	for (guint i = 0; i < telemetry->devices->len; i++)
		meter_ask_to_stop(device_at(telemetry, i)->meter);
	for (guint i = 0; i < telemetry->devices->len; i++) {
		struct metered_device *device = device_at(telemetry, i);
		Acu__Telemetry nothing = ACU__TELEMETRY__INIT;

		nothing.device = device->id;
		nothing.absence = (char *)meter_await(device->meter, deadline_us);
		if (nothing.absence)
			RECORD(telemetry->session, TELEMETRY, telemetry, &nothing);
		else
			send_readings(telemetry, device);
		meter_destroy(device->meter);
	}
	g_array_set_size(telemetry->devices, 0);
}

void telemetry_destroy(struct telemetry *telemetry)
{
	telemetry_conclude(telemetry);
	event_free(telemetry->sending);
	g_array_unref(telemetry->devices);
	g_free(telemetry);
}
