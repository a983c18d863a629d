#include "daemon/user/live/overdue_work.h"

#include <math.h>

#include "daemon/user/live/intervals.h"
#include "daemon/user/live/work.h"

static GArray *take_overdue_times(GArray *all_work)
{
	GArray *times = g_array_new(false, false, sizeof(struct interval));

	for (guint i = 0; i < all_work->len; i++) {
		struct work *work = &g_array_index(all_work, struct work, i);

		if (work->is_overdue)
			intervals_add(times, work->start_ns, work->end_ns);
		work->is_overdue = false;
	}
	return times;
}

bool overdue_work_correct(GArray *all_work, struct estimates *estimates, int64_t final_ns)
{
	g_autoptr(GArray) times = take_overdue_times(all_work);
	bool is_in_time =
		!times->len || g_array_index(times, struct interval, 0).start_ns >= final_ns;

	if (!is_in_time)
		estimates_forget_all(estimates);
	for (guint i = 0, first = 0; first < times->len && i < all_work->len; i++) {
		struct work *work = &g_array_index(all_work, struct work, i);
		int64_t overlapped_ns =
			intervals_cover_ns(times, &first, work->start_ns, work->end_ns);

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
