#include "agent/cuda/source/warp_interval.h"

#include "agent/link/link.h"
#include "proto/protocol.h"

/* A compute unit gives one sample for each interval. On an H100, 966,000 of them fit 8 MiB. */
#define SAMPLE_BYTES 8
/* A launch may take longer in this pass than in the first. */
#define MARGIN 1.25
/* A larger buffer takes longer to set up, and a full one 0.1 s to read. */
#define BUFFER_BYTES (16UL << 20)
#define BUFFER_MAX_BYTES (512UL << 20)

static bool can_hold(struct warp_interval interval, const struct device *device,
		     uint64_t duration_ns)
{
	return MARGIN * (double)duration_ns * device->cycles_per_ns * SAMPLE_BYTES <=
	       (double)(interval.buffer_bytes << interval.exponent);
}

static struct warp_interval interval_for(const struct device *device, uint64_t duration_ns)
{
	struct warp_interval interval = { SAMPLING_EXPONENT_MIN, BUFFER_BYTES };
	uint32_t fixed = device->program->settings->sampling_interval_cycles;

	while (interval.exponent < SAMPLING_EXPONENT_MAX &&
	       (fixed ? 1U << interval.exponent < fixed : !can_hold(interval, device, duration_ns)))
		interval.exponent++;
	while (interval.buffer_bytes < BUFFER_MAX_BYTES && !can_hold(interval, device, duration_ns))
		interval.buffer_bytes *= 2;
	return interval;
}

static void forget_window(struct warp_intervals *intervals)
{
	message_free(intervals->reply);
	intervals->reply = NULL;
}

void warp_intervals_begin(struct warp_intervals *intervals, const struct device *device)
{
	Acu__Empty empty = ACU__EMPTY__INIT;

	forget_window(intervals);
	intervals->reply = link_call(AGENT_MESSAGE(DURATIONS_CHECK, durations_check, &empty));
	intervals->device = device;
	intervals->of_pass.exponent = 0;
	if (intervals->reply && intervals->reply->kind_case != ACU__WORKER_REPLY__KIND_DURATIONS)
		forget_window(intervals);
}

void warp_intervals_leave_out(struct warp_intervals *intervals, size_t place)
{
	if (intervals->reply && place < intervals->reply->durations->n_launches)
		intervals->reply->durations->launches[place] = 0;
}

bool warp_intervals_advance(struct warp_intervals *intervals)
{
	struct warp_interval next = { .exponent = SAMPLING_EXPONENT_MAX + 1 };

	for (size_t i = 0; intervals->reply && i < intervals->reply->durations->n_launches; i++) {
		uint64_t duration_ns = intervals->reply->durations->launches[i];
		struct warp_interval own = interval_for(intervals->device, duration_ns);

		if (duration_ns && own.exponent > intervals->of_pass.exponent &&
		    (own.exponent < next.exponent ||
		     (own.exponent == next.exponent && own.buffer_bytes > next.buffer_bytes)))
			next = own;
	}
	intervals->of_pass = next;
	if (!next.buffer_bytes)
		forget_window(intervals);
	return intervals->reply != NULL;
}

struct warp_interval warp_intervals_current(const struct warp_intervals *intervals,
					    const struct device *device)
{
	return intervals->reply ? intervals->of_pass
				: interval_for(device, device->plan->longest_launch_ns);
}

bool warp_intervals_include(const struct warp_intervals *intervals, uint32_t place)
{
	const Acu__Durations *durations = intervals->reply ? intervals->reply->durations : NULL;

	return !durations ||
	       (place < durations->n_launches && durations->launches[place] &&
		interval_for(intervals->device, durations->launches[place]).exponent ==
			intervals->of_pass.exponent);
}
