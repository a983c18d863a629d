/* Streams the launches of reports with the rows to show: all, or what the options pick. */
#pragma once

#include "client/analysis/profile/rows.h"
#include "client/report/report_source.h"
#include "client/sections/choice.h"
#include "client/sections/library.h"
#include "proto/filter/launch_filter.h"

struct import_criteria {
	/* NULL to print every metric. */
	const struct choice *choice;
	/* May be NULL if the choice is. */
	const struct section_library *library;
	/* NULL to print every launch. */
	const Acu__Filter *filter;
};

/* Set the first group of fields, clear the others, and read until there is no further report. */
struct launch_reader {
	const struct import_criteria *rules;
	const struct report_source *sources;
	size_t source_count;
	/* Reading stops once this has failed. */
	FILE *out;
	enum page page;
	bool has_attributes;
	bool has_advice;
	bool prints_callers;

	/* The current report and launch, and its rows, of struct page_group. */
	struct report *report;
	struct kernel_view view;
	GArray *groups;
	bool has_failed;

	size_t next_source;
	GError *error;
	uint64_t held_count;
	uint64_t taken_count;
	bool has_told_of_ranges;
	struct launch_filter filter;
	struct advisor *advisor;
	/* Of struct page_layout by device record, and of Acu__NameVerdict by function record. */
	GHashTable *layouts;
	GHashTable *verdicts;
};

/* Shows the notes of the report before. One that cannot be read gets an error line instead. */
bool launch_reader_next_report(struct launch_reader *reader);
/* The filters' counts run on across the reports. */
bool launch_reader_next(struct launch_reader *reader);

/* Of the current report. */
const struct report_source *launch_reader_source(const struct launch_reader *reader);

/* As kernel_value(), but with a library also by another name. `name` must outlive the report. */
struct metric_value launch_reader_find_value(struct launch_reader *reader, const char *name);
