/* One of the two reports of a comparison, with the launches of each kernel and shape averaged. */
#pragma once

#include "client/analysis/profile/summary.h"
#include "client/output/profile/printout.h"

/* Not a metric of any device: how often a kernel was launched with one shape. */
#define LAUNCHES_METRIC "launches"

struct compared_report {
	/* As the user wrote it. */
	const char *name;
	struct summary summary;
	/* By metric name. */
	GHashTable *descriptions;
	/* These strings belong to the summary. Of each device that ran a launch: "NAME, route R".
	 */
	GPtrArray *devices;
	GPtrArray *command;
	GPtrArray *notes;
	const char *host;
	uint64_t started_unix_us;
	const char *why_partial;
	Acu__Settings *settings;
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
			  const struct import_criteria *rules, const GPtrArray *needed);
void compared_report_finish(struct compared_report *compared);

/* NULL if the report has no such metric for the entry. `hint` is where to start looking. */
const struct summary_row *compared_report_find_row(const struct summary_entry *entry,
						   const char *name, guint hint);

/* Of all launches, or NAN if one of them has no duration. */
double compared_report_total_duration(const struct compared_report *compared);
