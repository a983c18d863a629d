/* Device-wide counters: what a worker may ask for, and how the sampler reads them. */
#pragma once

#include "daemon/backends/backend.h"
#include "sampling.pb-c.h"

#define WHY_NOT_SAMPLED "acud cannot sample it"
#define SAMPLING_PASS_MAX_COUNTERS 256

struct sampling_operations {
	/* For the worker. These need no device and no privilege. */
	struct sampling_catalogue *(*open_catalogue)(const struct backend_setup *setup,
						     const char *chip, GError **error);
	/* Why no pass can hold this counter, as a string that lasts, or NULL. */
	const char *(*why_not_sampled)(struct sampling_catalogue *catalogue, const char *name);
	bool (*fit_one_pass)(struct sampling_catalogue *catalogue, const char *const *names,
			     size_t count);
	void (*close_catalogue)(struct sampling_catalogue *catalogue);
	/* How the value differs from that of the context route, or NULL. */
	const char *(*approximation)(const char *name);
	/* One that is zero only if a launch touched no host memory, or NULL. */
	const char *(*host_access_counter)(struct sampling_catalogue *catalogue);
	/* For g_free(): a stem that counts the same and is cheaper to sample, if the chip has it.
	 */
	char *(*live_twin)(const char *chip, const char *stem);
	/* What tracing adds to this stem's count for each warp of a launch; NaN if that is unknown.
	 */
	double (*tracing_bias)(const char *chip, const char *stem);
	/* Up to one without a name. The duration, instructions and sectors come first. */
	const struct fingerprint_part *fingerprint;
	/* Whether each launch should have its own, as it depends on what the caches hold. */
	bool (*is_fast)(const char *name);
	/* The stem that tells when the compute units have work. */
	const char *activity_stem;
	/* A counter that tells when the device is busy, and fits any pass. */
	const char *busy_counter;

	/* For the sampler. The chip's name lives as long as the device. Errors are clauses. */
	struct sampled_device *(*open_device)(const struct backend_setup *setup, const char *uuid,
					      const char **chip, GError **error);
	/* Takes only names of the catalogue. Nothing that was counted before remains. */
	bool (*program)(struct sampled_device *device, const char *const *names, size_t count,
			GError **error);
	/*
	 * Those with `values` may add a row of doubles for each kept launch that has ended: one for
	 * each name, as if only the time in which the device was busy had passed. The GPU must be
	 * idle as a launch begins and ends.
	 */
	bool (*begin_launch)(struct sampled_device *device, bool has_only_idled, GArray *values,
			     GError **error);
	/* Empties the hardware's buffer during a long launch. */
	bool (*drain_launch)(struct sampled_device *device, GArray *values, GError **error);
	void (*end_launch)(struct sampled_device *device, bool is_kept, bool is_kernel);
	/* Between launches. Stops the samples until the next, and adds all rows that are due. */
	bool (*pause)(struct sampled_device *device, GArray *values, GError **error);
	/*
	 * For monitoring: sums over long times. Planning needs no lease, and names what is amiss.
	 */
	bool (*plan_totals)(struct sampled_device *device, const char *const *names, size_t count,
			    GError **error);
	/* Waits for no other holder. drain_totals() must follow every few seconds. */
	bool (*start_totals)(struct sampled_device *device, GError **error);
	bool (*drain_totals)(struct sampled_device *device, GError **error);
	/* Since the last reading. Without `seconds` there are no values yet. */
	bool (*read_totals)(struct sampled_device *device, double *values, double *seconds,
			    GError **error);
	/* For live counters. Programs them if need be, and tells how long the burst is to last. */
	bool (*start_burst)(struct sampled_device *device, const char *const *names, size_t count,
			    const Acu__BurstShape *shape, int64_t *length_ns, GError **error);
	bool (*stop_burst)(struct sampled_device *device, GError **error);
	/* Fills arrays of int64_t and of double, as in Acu__SamplingAnswer. */
	bool (*read_burst)(struct sampled_device *device, GArray *times, GArray *values,
			   GError **error);
	/* Leaves the counters to others, at any point. */
	void (*free_counters)(struct sampled_device *device);
	void (*close_device)(struct sampled_device *device);
};
