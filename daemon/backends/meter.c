#include "daemon/backends/meter.h"

#include <math.h>

#include "proto/support/clock.h"

/* Later readings are lost while so many have not been taken. */
#define READINGS_MAX 1024
#define USERS_MAX 256
#define CLOCK_CHANGES_MAX 65536
/* Between two looks at the clock, and at least so many times as long as a look took. */
#define CLOCK_PAUSE_US 1000
#define CLOCK_PAUSE_FACTOR 50

struct meter {
	enum meter_scope scope;
	const struct backend *backend;
	char *uuid;
	bool needs_user;
	unsigned pause_ms;
	/* NULL once it has been joined. */
	GThread *thread;
	/* One item asks the thread to stop, and one tells that it has. */
	GAsyncQueue *stop_request, *stop_notice;
	_Atomic(const char *) why_no_readings;
	/* Guards all below. It is never held during a call of the driver. */
	GMutex lock;
	GArray *users;
	GArray *readings;
	GArray *clock_changes;
};

static void meter_finish(void *data)
{
	struct meter *meter = data;

	g_free(meter->uuid);
	g_array_unref(meter->users);
	g_array_unref(meter->readings);
	g_array_unref(meter->clock_changes);
	g_mutex_clear(&meter->lock);
	g_async_queue_unref(meter->stop_request);
	g_async_queue_unref(meter->stop_notice);
}

static bool has_pid(const GArray *pids, pid_t pid)
{
	for (guint i = 0; i < pids->len; i++)
		if (g_array_index(pids, pid_t, i) == pid)
			return true;
	return false;
}

static bool is_in_use(struct meter *meter, struct managed_device *device)
{
	g_autoptr(GArray) listed = g_array_new(false, false, sizeof(pid_t));
	const char *failure = device->operations->list_processes(device, listed);
	bool is_found = false;

	g_mutex_lock(&meter->lock);
	for (guint i = 0; i < listed->len && !is_found; i++)
		is_found = has_pid(meter->users, g_array_index(listed, pid_t, i));
	g_mutex_unlock(&meter->lock);
	if (!is_found)
		meter->why_no_readings =
			failure ? "the driver could not list the processes on it"
				: "the driver listed no process of the session on it";
	return is_found;
}

/* Returns the core clock. */
static double take_reading(struct meter *meter, struct managed_device *device)
{
	struct meter_reading reading = { .time_ns = g_get_real_time() * NS_PER_US };

	if (meter->scope != METER_CLOCKS) {
		device->operations->read_gauges(device, reading.gauges);
		reading.memory = device->operations->read_memory(device);
	} else {
		for (size_t gauge = 0; gauge < GAUGE_COUNT; gauge++)
			reading.gauges[gauge].value = NAN;
		reading.memory = (struct device_memory){ NAN, NAN };
		device->operations->read_clock_gauges(device, reading.gauges);
	}
	g_mutex_lock(&meter->lock);
	if (meter->readings->len < READINGS_MAX)
		g_array_append_val(meter->readings, reading);
	meter->why_no_readings = NULL;
	g_mutex_unlock(&meter->lock);
	return reading.gauges[GAUGE(CORE_MHZ)].value;
}

static double look_at_clock(struct meter *meter, struct managed_device *device, double last_mhz)
{
	struct gauge_reading gauges[GAUGE_COUNT];

	device->operations->read_clock_gauges(device, gauges);

	const struct clock_change change = { g_get_real_time() * NS_PER_US,
					     gauges[GAUGE(CORE_MHZ)].value };
	g_mutex_lock(&meter->lock);
	if (change.mhz != last_mhz && !isnan(change.mhz) &&
	    meter->clock_changes->len < CLOCK_CHANGES_MAX)
		g_array_append_val(meter->clock_changes, change);
	g_mutex_unlock(&meter->lock);
	return change.mhz;
}

/* Waits for the next reading, and follows the clock unless `mhz` is NaN. False if it is to stop. */
static bool pause_between(struct meter *meter, struct managed_device *device, double mhz)
{
	int64_t end_us = g_get_monotonic_time() + meter->pause_ms * G_TIME_SPAN_MILLISECOND;

	for (int64_t step_us = CLOCK_PAUSE_US;;) {
		int64_t left_us = MAX(end_us - g_get_monotonic_time(), 0);
		bool is_last = isnan(mhz) || left_us <= step_us;

		if (g_async_queue_timeout_pop(meter->stop_request, is_last ? left_us : step_us))
			return false;
		if (is_last)
			return true;

		int64_t start_us = g_get_monotonic_time();
		mhz = look_at_clock(meter, device, mhz);
		step_us = MAX(CLOCK_PAUSE_US,
			      CLOCK_PAUSE_FACTOR * (g_get_monotonic_time() - start_us));
	}
}

static void read_until_stopped(struct meter *meter)
{
	g_autoptr(GPtrArray) devices = backend_open_devices(meter->backend);
	struct managed_device *device = backend_find_device(devices, meter->uuid);
	bool may_read = !meter->needs_user;
	double mhz;

	if (!device) {
		meter->why_no_readings = "no management library of its driver lists it";
		return;
	}
	do {
		may_read = may_read || is_in_use(meter, device);
		mhz = may_read ? take_reading(meter, device) : NAN;
	} while (pause_between(meter, device, meter->scope == METER_TRACE ? mhz : NAN));
}

static void *run(void *data)
{
	struct meter *meter = data;

	read_until_stopped(meter);
	g_async_queue_push(meter->stop_notice, meter);
	g_atomic_rc_box_release_full(meter, meter_finish);
	return NULL;
}

struct meter *meter_start(enum meter_scope scope, const struct backend *backend, const char *uuid,
			  pid_t user, bool needs_user, unsigned pause_ms)
{
	struct meter *meter = g_atomic_rc_box_new0(struct meter);

	meter->scope = scope;
	meter->backend = backend;
	meter->uuid = g_strdup(uuid);
	meter->needs_user = needs_user;
	meter->pause_ms = pause_ms;
	g_mutex_init(&meter->lock);
	meter->stop_request = g_async_queue_new();
	meter->stop_notice = g_async_queue_new();
	meter->users = g_array_new(false, false, sizeof(pid_t));
	g_array_append_val(meter->users, user);
	meter->readings = g_array_new(false, false, sizeof(struct meter_reading));
	meter->clock_changes = g_array_new(false, false, sizeof(struct clock_change));
	meter->why_no_readings = "the driver's management library did not answer";
	meter->thread = g_thread_try_new("acud-meter", run, g_atomic_rc_box_acquire(meter), NULL);
	if (!meter->thread) {
		meter->why_no_readings = "acud could not start a thread";
		g_atomic_rc_box_release(meter);
	}
	return meter;
}

void meter_add_user(struct meter *meter, pid_t pid)
{
	g_mutex_lock(&meter->lock);
	if (meter->users->len >= USERS_MAX)
		g_array_remove_index(meter->users, 0);
	g_array_append_val(meter->users, pid);
	g_mutex_unlock(&meter->lock);
}

static GArray *take(struct meter *meter, GArray **array)
{
	g_mutex_lock(&meter->lock);

	GArray *taken = *array;
	*array = g_array_new(false, false, g_array_get_element_size(taken));
	g_mutex_unlock(&meter->lock);
	return taken;
}

GArray *meter_take(struct meter *meter)
{
	return take(meter, &meter->readings);
}

GArray *meter_take_clock_changes(struct meter *meter)
{
	return take(meter, &meter->clock_changes);
}

void meter_ask_to_stop(struct meter *meter)
{
	g_async_queue_push(meter->stop_request, meter);
}

const char *meter_await(struct meter *meter, int64_t deadline_us)
{
	int64_t left_us = deadline_us - g_get_monotonic_time();

	if (meter->thread && g_async_queue_timeout_pop(meter->stop_notice, MAX(left_us, 0)))
		g_clear_pointer(&meter->thread, g_thread_join);
	return meter->why_no_readings;
}

void meter_destroy(struct meter *meter)
{
	meter_ask_to_stop(meter);
	g_clear_pointer(&meter->thread, g_thread_unref);
	g_atomic_rc_box_release_full(meter, meter_finish);
}
