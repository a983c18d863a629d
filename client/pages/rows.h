/* What a page shows of one kernel, whatever the format. */
#pragma once

#include "client/options.h"
#include "client/report/report.h"

struct page_row {
	/* A section's label, or else the metric's name. */
	const char *label;
	struct metric_value value;
};

struct page_group {
	/* NULL on the raw page. */
	const char *title;
	/* The name of a table within the section, or "". */
	const char *subtitle;
	/* Of struct page_row. */
	GArray *rows;
};

/* Of struct page_group, for g_array_unref(). Valid as long as the view. */
GArray *page_groups(const struct kernel_view *view, enum page page);
