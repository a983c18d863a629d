/* What acud needs to know about a kind of device. Only back ends know a vendor. */
#pragma once

#include <glib.h>

#include "agent.pb-c.h"
#include "daemon/backends/counter_source.h"
#include "daemon/backends/managed_device.h"
#include "decoding.pb-c.h"
#include "service.pb-c.h"

enum backend_state {
	BACKEND_USABLE,
	/* The machine has no such device. */
	BACKEND_ABSENT,
	/* It has one, but a library is yet to be installed. Programs that need none can run. */
	BACKEND_INCOMPLETE,
	/* It has one, but its installation or its settings are wrong. */
	BACKEND_BROKEN,
};

/* A back end, and the libraries that it has found. The paths are interned. */
struct backend_setup {
	const struct backend *backend;
	const char *driver_library;
	const char *tools_library;
};

/* How a compute unit hands out its registers and shared memory. */
struct allocation_units {
	unsigned registers_per_warp;
	unsigned register_partitions;
	unsigned shared_bytes;
};

struct helper;
struct findings;

struct backend {
	const char *name;
	/*
	 * The agent's runtime that drives these devices. Of its back ends, the first present
	 * serves.
	 */
	const char *runtime;
	/* The variables that have a program load the agent, up to a NULL. */
	const char *injection_variables[4];
	/* They are lists, and the agent goes first. */
	bool injects_by_list;
	/* Sets `why` unless the back end is usable. */
	enum backend_state (*probe)(struct backend_setup *setup, GError **why);
	/*
	 * Optional. Adds the machine's devices in their stable order: an Acu__MachineDevice for
	 * each, or if it `opens` them, a struct managed_device for each that can be read.
	 */
	void (*add_devices)(GPtrArray *devices, bool opens);
	/* Instead, for the last back end. It loads drivers, so only a helper calls it. */
	unsigned (*count_devices)(void);
	/* Optional. */
	struct allocation_units (*allocation_units)(const Acu__DeviceReport *device);
	/* Optional. Does the part of open_counters() that needs no device, ahead of time. */
	void (*prepare_counters)(const struct backend_setup *setup);
	struct counter_source *(*open_counters)(const struct backend_setup *setup,
						const Acu__DeviceReport *device, GError **error);
	/*
	 * Optional. Makes `setup` ready to open the counters of a chip that need not be here, or
	 * with "" of the first that is. Returns its proper name, which lasts, or NULL.
	 */
	const char *(*find_chip)(struct backend_setup *setup, const char *chip, GError **why);
	/* Optional. Why its chips have no counters to list. */
	const char *why_no_catalogue;
	/* Optional. Device-wide counters. */
	const struct sampling_operations *sampling;
	/* For --doctor: how to make an unusable back end usable, and the checks of a usable one. */
	const char *installation_advice;
	void (*examine)(struct findings *findings, const struct backend_setup *setup);
	/* Optional. Answers for each function of the request, with an Acu__DecodedFunction. */
	void (*decode)(struct helper *helper, const Acu__DecodeRequest *request);
	/* The counter that holds a launch's duration in nanoseconds, or NULL. */
	const char *duration_counter;
	/* Optional. A launch's cycles by the compute units' own count, and by a fast counter. */
	const char *slow_cycle_counter;
	const char *fast_cycle_counter;
	/* Its launches are measured one by one in the range modes too. */
	bool lacks_range_replay;
	/* Its agent cannot read the binaries of kernels. */
	bool has_opaque_modules;
	/* Its agent cannot flush the caches. */
	bool lacks_cache_control;
	/* Its agent may be able to count instructions or to sample warps. */
	bool has_source_counters;
	/* Otherwise: its users would expect them, so each launch says that there are none. */
	bool lacks_warp_samples;
};

/* In the order in which devices are numbered. Ends with NULL. */
extern const struct backend *const backends[];

/* NULL if this build lacks it. */
const struct backend *backend_find(const char *name);

/* Fills `setup`. Sets `why` unless the back end is usable, which takes the agent too. */
enum backend_state backend_probe(const struct backend *backend, struct backend_setup *setup,
				 GError **why);

/*
 * Of Acu__MachineDevice, for g_ptr_array_unref(). `instances` are as in struct managed_device.
 * `link_count` counts the active links to other devices, and is -1 if unknown.
 */
GPtrArray *backend_list_devices(const struct backend *backend);
/* The same under every back end, so that a device's place is its number in --devices. */
GPtrArray *backend_list_all_devices(void);

/*
 * Of struct managed_device, for g_ptr_array_unref(), under one back end or with NULL under all. The
 * driver counts as being in use until then.
 */
GPtrArray *backend_open_devices(const struct backend *only);
/* The one that has this UUID, or an instance that has it, or NULL. */
struct managed_device *backend_find_device(const GPtrArray *devices, const char *uuid);

/* NaN if the agent did not report this attribute. */
double device_attribute(const Acu__DeviceReport *device, const char *name);

/* For decode(): answers that there is neither assembly nor lines. */
void backend_refuse_code(struct helper *helper, const Acu__Function *function, const char *why);
