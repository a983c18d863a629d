/* A device as its management library shows it: who is on it, its clocks and its gauges. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "trace.pb-c.h"

#define GAUGE_COUNT (ACU__GAUGE__GAUGE_LINK_RECEIVED + 1)
#define GAUGE(NAME) ACU__GAUGE__GAUGE_##NAME

/* The least pause between two readings. NVML renews the counters behind its means no sooner. */
#define GAUGE_PAUSE_MS 100

/* What a device tells of its own state at one moment. proto/trace.proto gives the units. */
struct gauge_reading {
	/* NaN if absent. */
	double value;
	/* Why, as a clause that lasts. NULL too for a mean that lacks only an earlier reading. */
	const char *absence;
	/* Since the reading before. */
	bool is_mean;
};

struct device_memory {
	/* NaN if unknown. */
	double used_bytes;
	double total_bytes;
};

struct managed_device {
	const struct managed_operations *operations;
	char *uuid;
	/* The UUIDs by which programs know its MIG instances. */
	GStrv instances;
	/* NULL if unknown. */
	char *node;
	/* Among the devices of all back ends, as users name it. */
	unsigned index;
	/*
	 * The driver is known to give pids as the asking process sees them, and to leave out those
	 * that it cannot see. Others give the host's pids inside a container.
	 */
	bool translates_pids;
	/* As of the last list_processes(). MPS runs all its clients in one context. */
	bool has_mps_clients;
};

/* Those that return text return NULL, or why they failed as a clause that lasts. */
struct managed_operations {
	/* Adds, as pid_t and once each, the processes that have a context of any kind. */
	const char *(*list_processes)(struct managed_device *device, GArray *pids);
	/*
	 * Whether the device has memory in use that is no listed process's, and enough for a
	 * context. True if that cannot be read. `bytes` is then -1.
	 */
	bool (*may_hide_a_context)(struct managed_device *device, int64_t *bytes);
	const char *(*lock_clocks)(struct managed_device *device);
	const char *(*reset_clocks)(struct managed_device *device);
	struct device_memory (*read_memory)(struct managed_device *device);
	/* Uses only getters. May block for tens of milliseconds. */
	void (*read_gauges)(struct managed_device *device,
			    struct gauge_reading readings[GAUGE_COUNT]);
	/* Sets only the two clocks and their throttles, which takes no counter of the device. */
	void (*read_clock_gauges)(struct managed_device *device,
				  struct gauge_reading readings[GAUGE_COUNT]);
	void (*destroy)(struct managed_device *device);
};
