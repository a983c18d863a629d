/* A launch's samples over time, from one burst for each pass of the device's series plan. */
#pragma once

#include "daemon/user/devices/device.h"

/* Starts out zeroed. */
struct series {
	/* For each pass, NULL or a GArray with a row of doubles for each sample. */
	GPtrArray *passes;
	uint32_t interval_ns;
	/* The launch's duration, or 0. A pass in which it takes much longer is tried once more. */
	uint64_t expected_ns;
	unsigned retried_passes;
	/* The last of those has only its slow rows so far. */
	bool is_slow;
	/* Of the last pass that failed. */
	char *why_missing;
};

void series_finish(struct series *series);

/* `least_ns` may be 0. A launch gets at most about 800 samples. */
uint32_t series_choose_interval(uint32_t least_ns, uint64_t duration_ns);

bool series_has_pass(const struct series *series, unsigned pass);

/*
 * The launch ran alone, so the device's activity in the first column shows where it lies. Taking a
 * sample can keep the device a little busy too. False unless idle samples lie to either side.
 */
bool series_find_launch(const double *values, size_t columns, size_t count, size_t *first,
			size_t *end);

/*
 * The device also counts as active while a launch is slow to start. Returns the first of those rows
 * in which another counter shows work, but leaves the launch at least its known `length` in rows.
 */
size_t series_skip_wait(const double *values, size_t columns, size_t count, size_t first,
			size_t end, size_t length);

/* Takes the launch's part of an answer to READ_BURST. Returns why to try again, or "". */
char *series_add_burst(struct series *series, const struct series_plan *plan, unsigned pass,
		       const Acu__SamplingAnswer *answer);

/* For message_free(). `series` may be NULL, and `why_none` is for a launch that had no burst. */
Acu__Series *series_to_message(const struct series *series, const struct series_plan *plan,
			       const Acu__Launch *launch, const char *why_none);
