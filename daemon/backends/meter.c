#include "daemon/backends/meter.h"

#include <math.h>

#include "proto/support/clock.h"

/* Later readings are lost while so many have not been taken. */
#define READINGS_MAX 1024
#define USERS_MAX 256

struct meter {
	enum meter_scope scope;
	const struct backend *backend;
	char *uuid;
	bool needs_user;
	unsigned pause_ms;
	/* NULL once it has been joined. */
	GThread *thread;
	/* Guards all below. It is never held during a call of the driver. */
	GMutex lock;
	GCond changed;
	GArray *users;
	GArray *readings;
	const char *why_no_readings;
	bool is_asked_to_stop;
	bool has_stopped;
};

static void meter_finish(void *data)
{
	struct meter *meter = data;

	g_free(meter->uuid);
	g_array_unref(meter->users);
	g_array_unref(meter->readings);
	g_mutex_clear(&meter->lock);
	g_cond_clear(&meter->changed);
}

static void explain(struct meter *meter, const char *why_no_readings)
{
	g_mutex_lock(&meter->lock);
	meter->why_no_readings = why_no_readings;
	g_mutex_unlock(&meter->lock);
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
		explain(meter, failure ? "the driver could not list the processes on it"
				       : "the driver listed no process of the session on it");
	return is_found;
}

static void take_reading(struct meter *meter, struct managed_device *device)
{
	struct meter_reading reading = { .time_ns = g_get_real_time() * NS_PER_US };

	if (meter->scope == METER_ALL) {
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
}

/* Returns false if it is time to stop. */
static bool pause_between_readings(struct meter *meter)
{
	int64_t end_us = g_get_monotonic_time() + meter->pause_ms * G_TIME_SPAN_MILLISECOND;

	g_mutex_lock(&meter->lock);
	while (!meter->is_asked_to_stop && g_cond_wait_until(&meter->changed, &meter->lock, end_us))
		continue;

	bool goes_on = !meter->is_asked_to_stop;
	g_mutex_unlock(&meter->lock);
	return goes_on;
}

static void read_until_stopped(struct meter *meter)
{
	g_autoptr(GPtrArray) devices = backend_open_devices(meter->backend);
	struct managed_device *device = backend_find_device(devices, meter->uuid);
	bool may_read = !meter->needs_user;

	if (!device) {
		explain(meter, "no management library of its driver lists it");
		return;
	}
	do {
		may_read = may_read || is_in_use(meter, device);
		if (may_read)
			take_reading(meter, device);
	} while (pause_between_readings(meter));
}

static void *run(void *data)
{
	struct meter *meter = data;

	read_until_stopped(meter);
	g_mutex_lock(&meter->lock);
	meter->has_stopped = true;
	g_cond_broadcast(&meter->changed);
	g_mutex_unlock(&meter->lock);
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
	g_cond_init(&meter->changed);
	meter->users = g_array_new(false, false, sizeof(pid_t));
	g_array_append_val(meter->users, user);
	meter->readings = g_array_new(false, false, sizeof(struct meter_reading));
	meter->why_no_readings = "the driver's management library did not answer";
	meter->thread = g_thread_try_new("acud-meter", run, g_atomic_rc_box_acquire(meter), NULL);
	if (!meter->thread) {
		meter->why_no_readings = "acud could not start a thread";
		meter->has_stopped = true;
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

GArray *meter_take(struct meter *meter)
{
	g_mutex_lock(&meter->lock);

	GArray *readings = meter->readings;
	meter->readings = g_array_new(false, false, sizeof(struct meter_reading));
	g_mutex_unlock(&meter->lock);
	return readings;
}

void meter_ask_to_stop(struct meter *meter)
{
	g_mutex_lock(&meter->lock);
	meter->is_asked_to_stop = true;
	g_cond_broadcast(&meter->changed);
	g_mutex_unlock(&meter->lock);
}

const char *meter_await(struct meter *meter, int64_t deadline_us)
{
	g_mutex_lock(&meter->lock);
	while (!meter->has_stopped && g_cond_wait_until(&meter->changed, &meter->lock, deadline_us))
		continue;

	const char *why_no_readings = meter->why_no_readings;
	bool has_stopped = meter->has_stopped;
	g_mutex_unlock(&meter->lock);
	if (has_stopped)
		g_clear_pointer(&meter->thread, g_thread_join);
	return why_no_readings;
}

void meter_destroy(struct meter *meter)
{
	meter_ask_to_stop(meter);
	g_clear_pointer(&meter->thread, g_thread_unref);
	g_atomic_rc_box_release_full(meter, meter_finish);
}
