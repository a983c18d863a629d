/* What a page shows of one kernel, whatever the format. */
#pragma once

#include "client/cli/options.h"
#include "client/report/report.h"

#define DURATION_METRIC "ppu__time_duration.sum"
#define COMPUTE_METRIC "cu__throughput.avg.pct_of_peak_sustained_elapsed"
/* In a report of --top: how often the traced run launched the kernel. */
#define TRACED_LAUNCHES_METRIC "trace__launch_count"

struct page_layout {
	enum page page;
	/* Of Acu__Section, and of names. */
	GPtrArray *sections;
	GPtrArray *metrics;
	/* Of guint: the device's columns by name, without those of sections that it leaves out. */
	GArray *columns;
	/* By a name that was asked for, that of the column with its values. May be NULL. */
	GHashTable *other_names;
	/* If not, the raw page has all that the report holds. */
	bool is_narrowed;
	bool has_attributes;
};

struct page_row {
	/* A section's label, or else the metric's name. */
	const char *label;
	struct metric_value value;
};

struct page_group {
	/* NULL on the raw page. The groups of one section share this pointer. */
	const char *title;
	/* The name of a table within the section, or "". */
	const char *subtitle;
	/* Of struct page_row. */
	GArray *rows;
	/* In a section's first group; otherwise NULL. */
	const Acu__Section *section;
};

/* The time that sums and rankings take for a launch, in nanoseconds. */
struct metric_value launch_time(const struct kernel_view *view);

/* Of struct page_group, for g_array_unref(). Valid as long as the view and the layout. */
GArray *page_groups(const struct kernel_view *view, const struct page_layout *layout);

/* Names the rows that have no value, and why. For g_free(); NULL if there are none. */
char *page_describe_absent_rows(const struct page_row *rows, size_t count);
