#include "daemon/user/live/alignment.h"

#include "daemon/user/live/intervals.h"

#define SHIFT_STEP_NS 500
#define SHIFT_STEPS 128
/* A shift has to leave no more than this of the error, as regular work fits at many. */
#define SHIFT_GAIN 0.7
/* Of the sum of squares, so that rounding cannot pass for a gain. */
#define MISMATCH_FLOOR 1e-9
#define STRAY_NOISE 0.002

struct fit {
	/* What least squares leave unexplained of the activity. */
	double mismatch;
	/* The share of the activity in samples that hold no work, whose counts go to nobody. */
	double stray;
};

static GArray *list_busy_times(const struct share *shares, size_t count, bool only_kernels)
{
	GArray *busy = g_array_new(false, false, sizeof(struct interval));

	for (size_t i = 0; i < count; i++)
		if (!only_kernels || shares[i].is_kernel)
			intervals_add(busy, shares[i].start_ns, shares[i].end_ns);
	return busy;
}

/*
 * Fits the activity to the time of kernels and to that of other work, each with its own factor, as
 * only some copies and fills use the compute units.
 */
static struct fit fit_at(const struct burst *burst, const GArray *kernels, const GArray *all,
			 int64_t shift_ns)
{
	/* Sums of products of the activity, the kernels' time and the other time. */
	double aa = 0, ak = 0, ao = 0, kk = 0, ko = 0, oo = 0;
	double total = 0, stray = 0;
	guint next_kernel = 0, next = 0;

	for (size_t i = 0; i < burst->sample_count; i++) {
		int64_t from_ns = burst->times[i] + shift_ns,
			to_ns = burst->times[i + 1] + shift_ns;
		double activity = burst->values[i * burst->counts];
		double kernel_ns =
			(double)intervals_cover_ns(kernels, &next_kernel, from_ns, to_ns);
		double other_ns =
			(double)intervals_cover_ns(all, &next, from_ns, to_ns) - kernel_ns;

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
	g_autoptr(GArray) kernels = list_busy_times(shares, count, true);
	g_autoptr(GArray) all = list_busy_times(shares, count, false);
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
