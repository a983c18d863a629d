#include "daemon/user/live/alignment.h"

#define SHIFT_STEP_NS 500
#define SHIFT_STEPS 128
/* A shift has to leave no more than this of the error, as regular work fits at many. */
#define SHIFT_GAIN 0.7
/* Of the sum of squares, so that rounding cannot pass for a gain. */
#define MISMATCH_FLOOR 1e-9
#define STRAY_NOISE 0.002

struct interval {
	int64_t start_ns;
	int64_t end_ns;
};

/* Intervals in order and apart, and the first that may still matter. */
struct busy_times {
	const struct interval *next;
	const struct interval *end;
};

struct fit {
	/* What least squares leave unexplained of the activity. */
	double mismatch;
	/* The share of the activity in samples that hold no work, whose counts go to nobody. */
	double stray;
};

static GArray *list_busy_times(const struct share *shares, size_t count, bool only_kernels)
{
	GArray *busy = g_array_new(false, false, sizeof(struct interval));
	struct interval *last = NULL;

	for (size_t i = 0; i < count; i++) {
		if (only_kernels && !shares[i].is_kernel)
			continue;
		if (last && shares[i].start_ns <= last->end_ns) {
			last->end_ns = MAX(last->end_ns, shares[i].end_ns);
			continue;
		}
		g_array_append_vals(busy,
				    &(struct interval){ shares[i].start_ns, shares[i].end_ns }, 1);
		last = &g_array_index(busy, struct interval, busy->len - 1);
	}
	return busy;
}

static struct busy_times busy_times_of(const GArray *intervals)
{
	const struct interval *first = (const void *)intervals->data;

	return (struct busy_times){ first, first ? first + intervals->len : NULL };
}

/* `from_ns` never goes back from call to call. */
static double busy_ns_between(struct busy_times *busy, int64_t from_ns, int64_t to_ns)
{
	int64_t sum_ns = 0;

	while (busy->next != busy->end && busy->next->end_ns <= from_ns)
		busy->next++;
	for (const struct interval *at = busy->next; at != busy->end && at->start_ns < to_ns; at++)
		sum_ns += MIN(to_ns, at->end_ns) - MAX(from_ns, at->start_ns);
	return (double)sum_ns;
}

/*
 * Fits the activity to the time of kernels and to that of other work, each with its own factor, as
 * only some copies and fills use the compute units.
 */
static struct fit fit_at(const struct burst *burst, struct busy_times kernels,
			 struct busy_times all, int64_t shift_ns)
{
	/* Sums of products of the activity, the kernels' time and the other time. */
	double aa = 0, ak = 0, ao = 0, kk = 0, ko = 0, oo = 0;
	double total = 0, stray = 0;

	for (size_t i = 0; i < burst->sample_count; i++) {
		int64_t from_ns = burst->times[i] + shift_ns,
			to_ns = burst->times[i + 1] + shift_ns;
		double activity = burst->values[i * burst->counts];
		double kernel_ns = busy_ns_between(&kernels, from_ns, to_ns);
		double other_ns = busy_ns_between(&all, from_ns, to_ns) - kernel_ns;

		aa += activity * activity;
		ak += activity * kernel_ns;
		ao += activity * other_ns;
		kk += kernel_ns * kernel_ns;
		ko += kernel_ns * other_ns;
		oo += other_ns * other_ns;
		total += activity;
		stray += kernel_ns + other_ns > 0 ? 0 : activity;
	}

	double explained = kk > 0 ? ak * ak / kk : 0;
	if (kk > 0) {
		ao -= ak * ko / kk;
		oo -= ko * ko / kk;
	}
	explained += oo > 1 ? ao * ao / oo : 0;
	return (struct fit){ MAX(aa - explained, MISMATCH_FLOOR * aa),
			     total > 0 ? stray / total : 0 };
}

/* Kernels of unequal activity leave a mismatch at any shift, which can hide a gain in it. */
static bool is_clearly_better(struct fit own, struct fit best)
{
	return own.mismatch < SHIFT_GAIN * best.mismatch ||
	       (best.stray > STRAY_NOISE && own.stray < SHIFT_GAIN * best.stray);
}

int64_t alignment_find_shift(const struct burst *burst, const struct share *shares, size_t count,
			     int64_t last_shift_ns)
{
	g_autoptr(GArray) kernel_intervals = list_busy_times(shares, count, true);
	g_autoptr(GArray) all_intervals = list_busy_times(shares, count, false);
	const struct busy_times kernels = busy_times_of(kernel_intervals);
	const struct busy_times all = busy_times_of(all_intervals);
	const struct fit first = fit_at(burst, kernels, all, last_shift_ns);
	struct fit best = first;
	int64_t best_ns = last_shift_ns;

	for (int step = 1; step <= 2 * SHIFT_STEPS; step++) {
		int64_t distance_ns = (int64_t)(step + 1) / 2 * SHIFT_STEP_NS;
		int64_t shift_ns = last_shift_ns + (step % 2 ? distance_ns : -distance_ns);
		const struct fit own = fit_at(burst, kernels, all, shift_ns);
		bool is_neighbour =
			best_ns != last_shift_ns && llabs(shift_ns - best_ns) == SHIFT_STEP_NS;

		/* A kernel that keeps few units busy seems to fit better when it is cut in two. */
		if (own.stray > first.stray || own.mismatch >= best.mismatch)
			continue;
		if (is_neighbour || is_clearly_better(own, best)) {
			best = own;
			best_ns = shift_ns;
		}
	}
	return best_ns;
}
