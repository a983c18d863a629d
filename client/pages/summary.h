/* The least, mean and greatest values of each kernel and launch shape. */
#pragma once

#include "client/pages/rows.h"

enum statistic {
	STATISTIC_MINIMUM,
	STATISTIC_MEAN,
	STATISTIC_MAXIMUM,
	STATISTIC_COUNT
};

struct summary_row {
	/* NULL on the raw page. */
	const char *section;
	const char *label;
	const char *name;
	const char *unit;
	/* The launches that had a value, and if none had, why. */
	uint64_t count;
	const char *absence;
	double minimum;
	double sum;
	double maximum;
};

struct summary_entry {
	const char *name;
	const char *grid;
	const char *block;
	uint32_t device;
	Acu__Unit unit;
	uint32_t kernel_count;
	uint64_t launch_count;
	/* Those of them that have values of other launches. */
	uint64_t combined_count;
	/* Of struct summary_row. */
	GArray *rows;
};

struct summary {
	/* Of struct summary_entry, in the order of their first launches. */
	GPtrArray *entries;
	GHashTable *entries_by_key;
	GStringChunk *strings;
};

void summary_init(struct summary *summary);
void summary_finish(struct summary *summary);

void summary_add(struct summary *summary, const struct kernel_view *view, const GArray *groups);

struct metric_value summary_value(const struct summary_row *row, enum statistic statistic);
