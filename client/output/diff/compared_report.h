/* The two reports of a comparison: the means of each kernel and shape, and which ones match. */
#pragma once

#include "client/analysis/overview/overview.h"
#include "client/analysis/profile/launch_reader.h"
#include "client/analysis/profile/summary.h"
#include "client/output/diff/findings.h"

/* No device's metrics: how often a kernel was launched with one shape, and its launch_time(). */
#define LAUNCHES_METRIC "launches"
#define TIME_METRIC "duration"

struct metric_label {
	const char *text;
	/* Its place among the rows of all sections. */
	guint order;
};

struct compared_report {
	/* As the user wrote it. */
	const char *name;
	struct summary summary;
	/* Of struct findings, by summary entry. A trace has none. */
	GHashTable *findings;
	/* Only of a trace. */
	struct overview overview;
	/* By metric name: strings, and struct metric_label. */
	GHashTable *descriptions;
	GHashTable *labels;
	/* The Acu__Device records that have been described. */
	GHashTable *known_devices;
	/* These strings belong to the summary. Of each device that ran a launch: "NAME, route R".
	 */
	GPtrArray *devices;
	GPtrArray *notes;
	const char *why_partial;
	Acu__Session *session;
	uint64_t launch_count;
	/* Over all devices; NaN without a reading. */
	double least_core_mhz;
	double greatest_core_mhz;
	bool is_throttling_known;
	bool was_throttled;
};

/*
 * Gives an error line if the report cannot be read. The metrics in `needed` are kept even if the
 * rules leave them out. Call compared_report_finish() in any case.
 */
bool compared_report_read(struct compared_report *compared, const struct report_source *source,
			  const struct options *options, const struct import_criteria *rules,
			  const GPtrArray *needed);
void compared_report_finish(struct compared_report *compared);

/* NULL if the report has no such metric for the entry. `hint` is where to start looking. */
const struct summary_row *compared_report_find_row(const struct summary_entry *entry,
						   const char *name, guint hint);

/* Of all launches, or NAN if one of them has no duration. */
double compared_report_total_duration(const struct compared_report *compared);

enum {
	REPORT_A,
	REPORT_B,
	REPORT_COUNT
};

struct pair {
	/* A short name that tells the instances of a template apart. */
	char *label;
	/* One is NULL for a kernel that only the other report has. */
	const struct summary_entry *entries[REPORT_COUNT];
};

/* Of struct pair: in the order of B's first launches, and then what only A has. */
GArray *compared_reports_pair(const struct compared_report reports[REPORT_COUNT]);

/* B's entry, or else A's. */
const struct summary_entry *pair_subject(const struct pair *pair);

/* "same shape", "other shape", "only in A" or "only in B". */
const char *pair_match(const struct pair *pair);
