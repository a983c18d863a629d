/* The times in which some work ran, as a GArray of intervals that are in order and apart. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct interval {
	int64_t start_ns;
	int64_t end_ns;
};

/* `start_ns` never goes back from call to call. */
static inline void intervals_add(GArray *intervals, int64_t start_ns, int64_t end_ns)
{
	struct interval *last =
		intervals->len ? &g_array_index(intervals, struct interval, intervals->len - 1)
			       : NULL;

	if (last && start_ns <= last->end_ns)
		last->end_ns = MAX(last->end_ns, end_ns);
	else
		g_array_append_vals(intervals, &(struct interval){ start_ns, end_ns }, 1);
}

/* How much of that time they cover. `first` starts out 0, and `from_ns` never goes back. */
static inline int64_t intervals_cover_ns(const GArray *intervals, guint *first, int64_t from_ns,
					 int64_t to_ns)
{
	const struct interval *all = (const void *)intervals->data;
	int64_t sum_ns = 0;

	while (*first < intervals->len && all[*first].end_ns <= from_ns)
		++*first;
	for (guint i = *first; i < intervals->len && all[i].start_ns < to_ns; i++)
		sum_ns += MIN(to_ns, all[i].end_ns) - MAX(from_ns, all[i].start_ns);
	return sum_ns;
}
