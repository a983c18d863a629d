/* What of a report is printed: all of it, or for an import what the options pick. */
#pragma once

#include "client/analysis/profile/rows.h"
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

struct import_filter {
	const struct import_criteria *rules;
	enum page page;
	bool has_attributes;
	/* Set while a report is read only to find its columns. */
	bool is_quiet;
	bool has_told_of_ranges;
	struct launch_filter filter;
	/* Of struct page_layout by device record, and of Acu__NameVerdict by function record. */
	GHashTable *layouts;
	GHashTable *verdicts;
};

/* Set the first four fields before. Counts run on across the reports that follow. */
void import_filter_init(struct import_filter *import_filter);
void import_filter_finish(struct import_filter *import_filter);

/* Call it before a report is closed. */
void import_filter_forget_report(struct import_filter *import_filter);

/* False with no error for a launch that is left out. */
bool import_filter_admits(struct import_filter *import_filter, const struct kernel_view *view,
			  GError **error);

/* NULL if the options name a section or set that the report lacks. */
const struct page_layout *import_filter_layout(struct import_filter *import_filter,
					       const struct kernel_view *view, GError **error);
