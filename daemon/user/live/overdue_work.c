#include "daemon/user/live/overdue_work.h"

#include <math.h>

#include "daemon/user/live/work.h"

struct period {
	int64_t start_ns;
	int64_t end_ns;
};

/* The times in which overdue work ran, in order and apart. */
static GArray *take_periods(GArray *all_work)
{
	GArray *periods = g_array_new(false, false, sizeof(struct period));
	struct period *last = NULL;

	for (guint i = 0; i < all_work->len; i++) {
		struct work *work = &g_array_index(all_work, struct work, i);

		if (!work->is_overdue)
			continue;
		work->is_overdue = false;
		if (!last || work->start_ns > last->end_ns)
			g_array_append_vals(periods,
					    &(struct period){ work->start_ns, work->end_ns }, 1);
		last = &g_array_index(periods, struct period, periods->len - 1);
		last->end_ns = MAX(last->end_ns, work->end_ns);
	}
	return periods;
}

bool overdue_work_correct(GArray *all_work, struct estimates *estimates, int64_t final_ns)
{
	g_autoptr(GArray) periods = take_periods(all_work);
	const struct period *all = (void *)periods->data;
	bool is_in_time = !periods->len || all->start_ns >= final_ns;

	if (!is_in_time)
		estimates_forget_all(estimates);
	for (guint i = 0, first = 0; first < periods->len && i < all_work->len; i++) {
		struct work *work = &g_array_index(all_work, struct work, i);
		int64_t overlapped_ns = 0;

		while (first < periods->len && all[first].end_ns <= work->start_ns)
			first++;
		for (guint k = first; k < periods->len && all[k].start_ns < work->end_ns; k++)
			overlapped_ns += MIN(all[k].end_ns, work->end_ns) -
					 MAX(all[k].start_ns, work->start_ns);
		if (!work->is_in_estimate ||
		    (double)overlapped_ns <=
			    OVERLAPPED_SHARE * (double)(work->end_ns - work->start_ns))
			continue;
		estimates_forget(estimates, work->key_in_order);
		estimates_forget(estimates, work->key);
		g_clear_pointer(&work->row, g_free);
		work->why_no_row = WHY_OVERLAPPED;
		work->resolution_pct = NAN;
		work->is_in_estimate = work->is_recorded_late = false;
	}
	return is_in_time;
}
