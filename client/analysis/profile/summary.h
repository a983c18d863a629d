/* The least, mean and greatest values of each kernel and launch shape. */
#pragma once

#include "client/analysis/profile/kernel_key.h"
#include "client/analysis/profile/rows.h"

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
	/* The launches that had a value, or in a rank summary the ranks, and if none had, why. */
	uint64_t count;
	const char *absence;
	double minimum;
	double sum;
	double maximum;
	/* In a rank summary. Of equals, the lowest. */
	uint32_t minimum_rank;
	uint32_t maximum_rank;
};

struct summary_entry {
	/* These two identify it. */
	GBytes *key;
	uint32_t device;
	/* With parameters, and without. */
	const char *name;
	const char *short_name;
	struct launch_shape shape;
	uint64_t launch_count;
	/* Those of them that have values of other launches. */
	uint64_t combined_count;
	/* Of launch_time(). A rank summary has none. */
	struct summary_row time;
	/* Of struct summary_row. */
	GArray *rows;
	/* In a rank summary: the ranks that have it, and the fewest and most launches that one has.
	 */
	GArray *ranks;
	uint64_t fewest_launches;
	uint64_t most_launches;
};

struct summary {
	/* Of struct summary_entry, in the order of their first launches. */
	GPtrArray *entries;
	/* The same, as a set. */
	GHashTable *entries_by_key;
	GStringChunk *strings;
	/* NULL unless it is a rank summary, whose entries span devices. See rank_summary.h. */
	GArray *ranks;
};

void summary_init(struct summary *summary);
void summary_finish(struct summary *summary);

/* Returns the entry of the launch. */
struct summary_entry *summary_add(struct summary *summary, const struct kernel_view *view,
				  const GArray *groups);

/* The steps of summary_add(). The third gives `take` each value, with the index of its row. */
struct summary_entry *summary_find_entry(struct summary *summary, const Acu__Function *function,
					 struct launch_shape shape, uint32_t device);
struct summary_entry *summary_count_launch(struct summary *summary, const struct kernel_view *view);
void summary_match_rows(struct summary *summary, struct summary_entry *entry, const GArray *groups,
			void (*take)(void *data, guint row, double value), void *data);
void summary_row_add(struct summary_row *row, double value);

struct metric_value summary_value(const struct summary_row *row, enum statistic statistic);
