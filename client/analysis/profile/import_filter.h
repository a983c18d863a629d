/* What of a report is printed: all of it, or for an import what the options pick. */
#pragma once

#include "client/analysis/profile/rows.h"
#include "client/sections/choice.h"
#include "client/sections/library.h"
#include "proto/filter/launch_filter.h"

struct narrowing_rules {
	/* NULL to print every metric. */
	const struct choice *choice;
	/* May be NULL if the choice is. */
	const struct section_library *library;
	/* NULL to print every launch. */
	const Acu__Filter *filter;
};

struct narrowing {
	const struct narrowing_rules *rules;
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
void narrowing_init(struct narrowing *narrowing);
void narrowing_finish(struct narrowing *narrowing);

/* Call it before a report is closed. */
void narrowing_forget_report(struct narrowing *narrowing);

/* False with no error for a launch that is left out. */
bool narrowing_admits(struct narrowing *narrowing, const struct kernel_view *view, GError **error);

/* NULL if the options name a section or set that the report lacks. */
const struct page_layout *narrowing_layout(struct narrowing *narrowing,
					   const struct kernel_view *view, GError **error);
